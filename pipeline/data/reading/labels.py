"""Gives each photo its keypoints and its parsing file."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from pipeline.data.reading.catalogue import Catalogue, Photo
from pipeline.data.reading.inventory import Inventory
from pipeline.data.reading.keypoints import Pose, no_joints, parse_poses, table_poses
from pipeline.data.reading.names import (
    PARSING_FOLDER,
    POSE_FOLDER,
    label_split,
    table_split,
)
from pipeline.data.reading.problems import counted, listing
from pipeline.data.reading.tables import read_text, spelling
from pipeline.errors import UserError

# A test split with fewer photos is too little evidence to be judged apart.
FEWEST_APART = 8


def attach_poses(catalogue: Catalogue, inventory: Inventory, root: str) -> dict[str, list[Photo]]:
    """Returns the photos by the source of their joints: each source may have its own frame."""
    findings, sources, clashes = catalogue.findings, defaultdict(list), []
    origin: dict[Photo, str] = {}
    strays = Counter[str]()
    for source, photo, pose in _poses(catalogue, inventory, root):
        if pose.fault:
            findings.add("unreadable joints", pose.fault)
        if not photo:
            strays[source] += 1
        elif not photo.pose:
            photo.pose, origin[photo] = pose, source
            sources[source].append(photo)
        elif not np.array_equal(photo.pose.joints, pose.joints, equal_nan=True):
            photo.usable = False
            clashes.append((origin[photo], source, f"{pose.place} and {photo.pose.place}", photo))
        elif origin[photo] == source:
            findings.add("duplicate", f"{pose.place} repeats {photo.pose.place}. It counts once.")
    if len(rivals := [c for c in clashes if c[0] != c[1]]) > len(origin) / 10:
        raise UserError(
            f"{rivals[0][0]} and {rivals[0][1]} hold different joints for the same photos. "
            "Set data.keypoints to the files to use."
        )
    for *_, places, photo in clashes:
        findings.add("duplicate", f"{places} give different joints for {photo.path}.")
    for source, count in strays.items():
        findings.notes.append(f"{source} has joints for {counted(count, 'name')} with no photo.")
    crowded = [photo.path for photo in origin if photo.pose and photo.pose.people > 1]
    if crowded:
        shown = ", ".join(crowded[:3]) + ", …" * (len(crowded) > 3)
        findings.notes.append(
            f"Of several people, the largest is taken in {counted(len(crowded), 'photo')}: {shown}"
        )
    return dict(part for source, own in sources.items() for part in with_test_apart(source, own))


def with_test_apart(source: str, photos: list[Photo]) -> list[tuple[str, list[Photo]]]:
    """Test labels often have another origin, and are too few to show among the rest."""
    test, rest = ([p for p in photos if (p.split == "test") == side] for side in (True, False))
    if min(len(test), len(rest)) < FEWEST_APART:
        return [(source, photos)]
    return [(f"{source} (train)", rest), (f"{source} (test)", test)]


def _poses(
    catalogue: Catalogue, inventory: Inventory, root: str
) -> Iterator[tuple[str, Photo | None, Pose]]:
    tables = inventory.tables["keypoints"]
    # Tables of one name, such as one in each outfit's folder, are judged together.
    kinds = Counter(_kind(table.name) for table in tables)
    for table in tables:
        source = table.name if kinds[_kind(table.name)] == 1 else f"*/{_kind(table.name)[0]}"
        for pose in table_poses(table):
            yield source, catalogue.named(pose.photo, table.name, pose.place, None), pose
    folders = defaultdict(list)
    for path in inventory.poses:
        folders[f"{_folder(path, 'keypoints')}*.{path.rpartition('.')[2].lower()}"].append(path)
    for source, paths in folders.items():
        found = [(path, _owner(catalogue, path)) for path in paths]
        # A file of no photo's name may be COCO's, which names many.
        read = [
            (path, photo, _read(root, path))
            for path, photo in found
            if photo or source.endswith(".json")
        ]
        if all(poses[0].fault for *_, poses in read) and not _promises_joints(paths[0]):
            # Captions, or a photo library's own notes.
            catalogue.findings.notes += [f"Ignored {source}: {p[0].fault}" for *_, p in read[:1]]
            continue
        for path, photo, poses in read:
            for pose in poses:
                if pose.photo:
                    yield path, catalogue.named(pose.photo, path, pose.place, None), pose
                else:
                    yield source, photo, pose


def _kind(path: str) -> tuple[str, str | None]:
    return path.rpartition("/")[2], table_split(path)


def _promises_joints(path: str) -> bool:
    return "keypoints" in spelling(path) or bool(_folder(path, "keypoints"))


def _read(root: str, path: str) -> list[Pose]:
    try:
        return parse_poses(read_text(f"{root}/{path}", path), path) or [Pose(no_joints(), 0, path)]
    except UserError as error:
        return [Pose(no_joints(), 0, path, fault=str(error))]


def _folder(path: str, kind: str) -> str:
    """The name of the labels' own folder in a path, with a slash. Empty if there is none."""
    usual = POSE_FOLDER if kind == "keypoints" else PARSING_FOLDER
    return next(
        (f"{part}/" for part in path.split("/")[:-1] if usual.fullmatch(spelling(part))), ""
    )


def _owner(catalogue: Catalogue, path: str) -> Photo | None:
    found = catalogue.index.find(path, label_split(path))
    if len(found) > 1:
        catalogue.findings.add("unclear name", f"{path} could belong to {found[0]} or {found[1]}.")
    return catalogue.photos[found[0]] if len(found) == 1 else None


def attach_maps(catalogue: Catalogue, inventory: Inventory) -> None:
    clashes, strays = [], 0
    for path in inventory.maps:
        if not (photo := _owner(catalogue, path)):
            strays += 1
        elif photo.parsing:
            photo.usable = False
            clashes.append(f"{photo.parsing} and {path} both belong to {photo.path}.")
        else:
            photo.parsing = path
    if len(clashes) > len(inventory.maps) / 10:
        raise UserError(
            f"Photos have two parsing maps. Set data.parsing to those to use:{listing(clashes, 3)}"
        )
    for clash in clashes:
        catalogue.findings.add("duplicate", clash)
    if strays:
        catalogue.findings.notes.append(f"Ignored {counted(strays, 'parsing map')} with no photo.")
