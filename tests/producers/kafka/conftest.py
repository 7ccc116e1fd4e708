from tests.deploy.secure_broker import secure_broker  # noqa: F401
