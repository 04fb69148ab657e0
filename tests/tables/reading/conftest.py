import pytest

from mmlfit.tables.reading.files import read_table
from mmlfit.tables.reading.options import ReadingOptions


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "data"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(str(path), ReadingOptions(**options))

    return read
