"""Reading files that nobody writes any more, one after another. A bad one costs only itself."""

import logging
import math
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from uuid import uuid4

from producers.core.places import identity
from producers.errors import UNREAD_LOG, InputError, UnknownFormatError
from producers.files.chunking import OTHER_LOG, ChangedError, Chunker, is_other_log, names_decoder
from producers.files.names import may_hold_names
from producers.files.opening import open_file
from producers.files.streams import InputFile
from producers.inputs import Formats
from producers.inputs.sensors.record import Skipped
from producers.records.chunk import Piece

log = logging.getLogger(__name__)


@dataclass
class Pass:
    """One reading of all the files."""

    files: list[InputFile]
    formats: Formats
    chunker: Chunker
    skipped: Skipped
    session_files: int = 0
    name_files: int = 0
    failures: list[InputError] = field(default_factory=list)
    _occurrences: Counter[str] = field(default_factory=Counter)
    _queued: set[int] = field(default_factory=set)
    """The files that the name logs have taken, by their index."""

    def chunks(self) -> Iterator[Piece]:
        for index, file in enumerate(self.files):
            if file.rereadable and may_hold_names(file) and (yield from self._holds_names(file)):
                self._queue(index)
        for index in range(len(self.files)):
            if index not in self._queued:
                yield from self._read_or_report(index)
        yield from self.chunker.name_logs.catch_up(math.inf)

    def _holds_names(self, file: InputFile) -> Generator[Piece, None, bool]:
        with suppress(InputError), closing(file.content()) as content:  # it is reported when its turn comes
            opened = yield from open_file(file, content, self.formats)
            return bool(opened and names_decoder(opened))
        return False

    def _queue(self, index: int) -> None:
        self._queued.add(index)
        self.chunker.name_logs.add(self.files[index], index, self._read_or_report(index))

    def _read_or_report(self, index: int) -> Generator[Piece, None, None]:
        file = self.files[index]
        try:
            yield from self._read(file, index)
        except InputError as error:
            unknown = isinstance(error, UnknownFormatError)
            if unknown and (file.folder or file.problem):
                log.warning("passing over %s", error)
            elif unknown or isinstance(error, ChangedError) or len(self.files) == 1:
                raise
            else:
                self.failures.append(error)
                logging.getLogger(UNREAD_LOG).error("%s", error)

    def _read(self, file: InputFile, index: int) -> Iterator[Piece]:
        with closing(file.content()) as content:
            if not (opened := (yield from open_file(file, content, self.formats))):
                self.session_files += 1  # it has a header, and no record yet
            elif is_other_log(opened):
                self.skipped.files += 1
                log.info("passing over %s: %s", file.name, OTHER_LOG)
            elif (names := bool(names_decoder(opened))) and index not in self._queued:
                self._queue(index)
            else:
                self.name_files += names
                self.session_files += not names
                # A name alone repeats under rotation, and content alone repeats within KDD.
                beginning = identity(file.place if file.rereadable else uuid4().hex, opened.first_record)
                self._occurrences[beginning] += 1
                with closing(opened):
                    yield from self.chunker.chunks(opened, identity(beginning, str(self._occurrences[beginning])))
