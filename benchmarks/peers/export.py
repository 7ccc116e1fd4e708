"""Saving a default model for other pipelines to score with."""

import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from benchmarks.peers.scoring import scorer
from detector.models.trees import Trees


def export(model, training, folder):
    """The ONNX graph holds our very members. The training set is for scikit-learn to fit their like."""
    base = model.base
    folder.mkdir()
    layout = {
        "numbers": base.encoder.numbers,
        "categories": {each.field: each.words for each in base.encoder.categories},
        "mean": base.scaler.mean.tolist(),
        "spread": base.scaler.spread.tolist(),
        "threshold": base.threshold,
    }
    (folder / "layout.json").write_text(json.dumps(layout))
    (folder / "members.onnx").write_bytes(_graph(base.ensemble).SerializeToString())
    features = base.encoder.encode(training)
    np.savez(folder / "training.npz", features=base.scaler.scale(features).T, labels=training.labels)
    differences = np.abs(scorer(folder, "onnx")(training.sessions()) - base.consider(features).score)
    assert np.quantile(differences, 0.999) < 1e-4, "ONNX Runtime does not give our scores"
    return folder


def _graph(ensemble):
    nodes, constants, votes = [], [], []

    def add(operation, *inputs, **attributes):
        for each in inputs:
            if isinstance(each, np.ndarray):
                constants.append(numpy_helper.from_array(each, f"constant {id(each)}"))
        names = [each if isinstance(each, str) else f"constant {id(each)}" for each in inputs]
        nodes.append(helper.make_node(operation, names, [name := f"step {len(nodes)}"], **attributes))
        return name

    for member in ensemble.members:
        if isinstance(member, Trees):
            total = add("TreeEnsembleRegressor", "features", domain="ai.onnx.ml", **_tree_attributes(member))
            votes.append(add("Sigmoid", total) if member.logistic else total)
        else:
            (first, last), (first_bias, last_bias) = member.weights, member.biases
            hidden = add("Relu", add("Gemm", "features", first, first_bias, transB=1))
            votes.append(add("Sigmoid", add("Gemm", hidden, last, last_bias, transB=1)))
    score = helper.make_tensor_value_info(add("Mean", *votes), TensorProto.FLOAT, [None, 1])
    features = helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, ensemble.inputs])
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph(nodes, "ensemble", [features], [score], constants)
    return helper.make_model(graph, opset_imports=versions, ir_version=8)


def _tree_attributes(trees):
    """`Trees` lists its splits in preorder, each with the first leaf of its right side."""
    nodes, leaves, splits, first_leaf = [], [], iter(range(len(trees.feature))), 0

    def grow(tree, number, start, end):
        """Add the subtree over these leaves, as nodes from `number` on."""
        if end - start == 1:
            nodes.append((tree, number, "LEAF", 0, 0.0, 0, 0))
            leaves.append((tree, number, 0, float(trees.leaf_value[first_leaf + start])))
            return
        split = next(splits)
        middle = int(trees.first_right[split])
        right = number + 2 * (middle - start)
        test = int(trees.feature[split]), float(trees.threshold[split])
        nodes.append((tree, number, "BRANCH_LEQ", *test, number + 1, right))
        grow(tree, number + 1, start, middle)
        grow(tree, right, middle, end)

    for tree, size in enumerate(trees.splits_in_tree.tolist()):
        grow(tree, 0, 0, size + 1)
        first_leaf += size + 1
    of_nodes = "treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids"
    of_leaves = "treeids", "nodeids", "ids", "weights"
    names = *(f"nodes_{each}" for each in of_nodes), *(f"target_{each}" for each in of_leaves)
    columns = *zip(*nodes, strict=True), *zip(*leaves, strict=True)
    return dict(zip(names, columns, strict=True)) | {"n_targets": 1, "base_values": [float(trees.base)]}
