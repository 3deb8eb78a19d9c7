import pytest

from station.bus.publisher import Publisher
from station.config.bus import BusConfig
from station.errors import StationError


def test_a_socket_file_in_use_is_not_taken_over(tmp_path):
    config = BusConfig("ipc://bus").anchored(tmp_path)
    first = Publisher(config)
    with pytest.raises(StationError, match=f"{tmp_path}/bus is already in use"):
        Publisher(config)
    first.close()
    Publisher(config).close()


def test_a_users_file_is_not_replaced_by_a_socket(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(StationError, match="in use"):
        Publisher(BusConfig(f"ipc://{tmp_path}/notes"))
    assert (tmp_path / "notes").read_text() == "mine"
