"""What makes a part definition valid, and the limits on its size."""

from collections import Counter

from station.config.part import Component, Part, Region
from station.config.toml_file import suggestion
from station.errors import ConfigError
from station.records.text import printable

MAX_COMPONENTS = 500
MAX_DEPTH = 16
MIN_BOX_PX = 8
MAX_SIDE_PX = 16_384
MAX_NAME_LENGTH = 64
MAX_POLYGON_POINTS = 256
MAX_IGNORE_REGIONS = 64


def check_part(part: Part) -> None:
    """Raise ConfigError unless the components form one tree of usable regions."""
    _check_name(part.name, "the part's name")
    if not 0 < part.false_reject_rate < 0.5:
        raise ConfigError(
            f"false_reject_rate must be above 0 and below 0.5, not {part.false_reject_rate}; write 0.5% as 0.005"
        )
    if not 1 <= len(part.components) <= MAX_COMPONENTS:
        raise ConfigError(f"a part has 1 to {MAX_COMPONENTS} [[component]] tables, not {len(part.components)}")
    name, count = Counter(component.name for component in part.components).most_common(1)[0]
    if count > 1:
        raise ConfigError(f"{count} components are named {name!r}; give each its own name")
    by_name = {component.name: component for component in part.components}
    for check in (_check_component, _check_ancestors, _check_same_as):
        for component in part.components:
            try:
                check(component, by_name)
            except ConfigError as error:
                raise ConfigError(f"component {component.name!r:.70}: {error}") from None
    roots = [component.name for component in part.components if component.parent is None]
    if len(roots) > 1:
        raise ConfigError(
            f"{roots[0]!r} and {roots[1]!r} both have no parent, and a part has one root; "
            f'add parent = "{roots[0]}" to {roots[1]!r}'
        )


def _check_name(name: str, what: str) -> None:
    if not (name.strip() and printable(name) == name and "\n" not in name and len(name) <= MAX_NAME_LENGTH):
        raise ConfigError(f"{what} must be 1 to {MAX_NAME_LENGTH} printable characters")


def _check_component(component: Component, by_name: dict[str, Component]) -> None:
    _check_name(component.name, "name")
    for key, other in (("parent", component.parent), ("same_as", component.same_as)):
        if other is not None and other not in by_name:
            raise ConfigError(f"{key} {other!r} is not a component; {suggestion(other, by_name)}")
    _check_region(component, MIN_BOX_PX)
    if len(component.ignore) > MAX_IGNORE_REGIONS:
        raise ConfigError(f"has {len(component.ignore)} ignore regions, over the limit of {MAX_IGNORE_REGIONS}")
    for region in component.ignore:
        try:
            _check_region(region, 1)
        except ConfigError as error:
            raise ConfigError(f"ignore: {error}") from None
    for key, value, low, high in (
        ("search.shift_px", component.search.shift_px, 0, MAX_SIDE_PX),
        ("search.angle_deg", component.search.angle_deg, 0, 180),
        ("search.scale", component.search.scale, 0, 0.5),
        ("tolerance.shift_px", component.tolerance.shift_px, 0.01, MAX_SIDE_PX),
        ("tolerance.angle_deg", component.tolerance.angle_deg, 0.01, 180),
        ("sensitivity", component.sensitivity, 0.1, 10),
    ):
        if value is not None and not low <= value <= high:
            raise ConfigError(f"{key} must be from {low} to {high}, not {value:g}")


def _check_region(region: Region, min_side_px: int) -> None:
    if (region.box is None) == (region.polygon is None):
        raise ConfigError("give either box = [x, y, width, height] or polygon = [[x, y], ...]")
    if region.polygon is not None:
        if region.shape != "rectangle":
            raise ConfigError("shape applies to a box; remove it, or the polygon")
        if not 3 <= len(region.polygon) <= MAX_POLYGON_POINTS:
            raise ConfigError(f"polygon needs 3 to {MAX_POLYGON_POINTS} points, not {len(region.polygon)}")
        if not all(abs(value) <= MAX_SIDE_PX for point in region.polygon for value in point):
            raise ConfigError("polygon lies outside the image; move its points inside")
    x, y, width, height = region.bounds
    key = f"{'box' if region.box else 'polygon with bounds'} {list(region.bounds)}"
    if min(width, height) < min_side_px:
        raise ConfigError(f"{key} is under {min_side_px} px on a side; the order is [x, y, width, height]")
    if min(x, y) < 0 or max(x + width, y + height) > MAX_SIDE_PX:
        raise ConfigError(f"{key} lies outside the image; move it inside")


def _check_ancestors(component: Component, by_name: dict[str, Component]) -> None:
    chain = [component.name]
    while (parent := by_name[chain[-1]].parent) is not None:
        if parent in chain:
            cycle = " → ".join([*chain[chain.index(parent) :], parent])
            raise ConfigError(f"its parents form a cycle ({cycle}); remove parent from the one that is the root")
        chain.append(parent)
        if len(chain) > MAX_DEPTH:
            raise ConfigError(f"is nested over {MAX_DEPTH} levels deep; choose a parent nearer the root")


def _check_same_as(component: Component, by_name: dict[str, Component]) -> None:
    if component.same_as is None:
        return
    other = by_name[component.same_as]
    if other.same_as is not None:
        raise ConfigError(f"same_as names {other.name!r}, which has a same_as itself; name one that has none")
    if other.bounds[2:] != component.bounds[2:]:
        raise ConfigError(
            "same_as needs the width and height of {!r}, which are {}×{}".format(other.name, *other.bounds[2:])
        )
