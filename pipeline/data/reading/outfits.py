"""Which photos show one outfit."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from scipy.cluster.hierarchy import DisjointSet

from pipeline.config.data import Data
from pipeline.data.reading.catalogue import Catalogue, Photo, split_in
from pipeline.data.reading.inventory import Inventory
from pipeline.data.reading.names import outfit_in_name
from pipeline.data.reading.pairs import Pair
from pipeline.data.reading.problems import Findings, counted
from pipeline.data.reading.tables import spelling
from pipeline.errors import UserError

# Larger folders are categories more often than outfits.
MOST_PHOTOS_IN_AN_OUTFIT = 100


def name_outfits(catalogue: Catalogue, inventory: Inventory, settings: Data) -> None:
    """From a table, or else from ids in the names, or else from the folders."""
    photos, findings = catalogue.photos.values(), catalogue.findings
    for table in inventory.tables["outfits"]:
        rows, found = list(table.rows(("name", "outfit", "split"), strict=True)), 0
        for place, (name, outfit, split) in rows:
            if not name or not outfit:
                findings.add("incomplete row", f"{place} lacks a photo or its outfit.")
            elif photo := catalogue.named(name, table.name, place, "missing photo"):
                catalogue.assign(photo, split_in(split, place))
                outfit = " ".join(spelling(outfit).split())
                if photo.outfit not in ("", outfit):
                    findings.add("duplicate", f"{place}: {name} is in {photo.outfit} already.")
                    photo.usable = False
                photo.outfit, found = outfit, found + 1
        # Such rows are in no pair, so the count of skipped pairs would never show them.
        if len(rows) - found > settings.most_skipped * len(rows):
            findings.add(
                "unusable",
                f"{len(rows) - found:,} of {len(rows):,} rows of {table.name} cannot be used, over "
                f"{settings.most_skipped:g} in data.most_skipped. Mend them, or raise it.",
            )
    if inventory.tables["outfits"]:
        if left := [photo.path for photo in photos if not photo.outfit and not photo.listed]:
            findings.notes.append(
                f"No table gives an outfit to {counted(len(left), 'photo')}, such as {left[0]}."
            )
        return
    ids = [outfit_in_name(photo.path) for photo in photos]
    by_folder = settings.outfits == "folders" or not inventory.tables["pairs"]
    if settings.outfits == "auto" and sum(map(bool, ids)) > len(ids) / 2:
        by_folder = False
    for photo, own in zip(photos, ids, strict=True):
        photo.outfit = "/".join(catalogue.index.keys[photo.path][:-1]) if by_folder else own or ""
    sizes = Counter(photo.outfit for photo in photos if photo.outfit)
    if by_folder and sizes:
        if settings.outfits == "auto" and median(sizes.values()) > MOST_PHOTOS_IN_AN_OUTFIT:
            raise UserError(
                f"The folder {sizes.most_common(1)[0][0]} holds {max(sizes.values()):,} photos, "
                "which is many for one outfit. If each folder is one, set data.outfits to folders. "
                "If not, add a table with the columns photo and outfit."
            )
        findings.notes.append(f"Each of {counted(len(sizes), 'folder')} is taken as one outfit.")


def join_outfits(photos: Sequence[Photo], pairs: Sequence[Pair], findings: Findings) -> None:
    """Photos show one outfit when they are said to, are paired, or have the same pixels.

    It keeps the first name that it was given, or else takes its first photo's.
    """
    groups, first = DisjointSet(photos), dict[str | bytes, Photo]()
    for photo in photos:
        if photo.outfit:
            groups.merge(photo, first.setdefault(photo.outfit, photo))
        if photo.pixels and (twin := first.setdefault(photo.pixels, photo)) is not photo:
            groups.merge(photo, twin)
            across = {photo.split, twin.split} == {"train", "test"}
            kind = "in train and test" if across else "duplicate"
            findings.add(kind, f"{photo.path} is the same picture as {twin.path}.")  # type: ignore[arg-type]
    for source, target, _ in pairs:
        if source and target:
            groups.merge(source, target)
    for group in groups.subsets():
        names = [photo.outfit for photo in group if photo.outfit]
        name = min(names or [photo.path for photo in group])
        for photo in group:
            photo.outfit = name
