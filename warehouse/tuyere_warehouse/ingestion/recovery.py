"""Opens the raw store: migrates an old format, repairs what it can, and refuses what it cannot."""

import os
from pathlib import Path

import polars as pl

from tuyere_warehouse.config.loader import Plant
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.ingestion.catalog import create_withdrawal_id
from tuyere_warehouse.ingestion.diagnostics import format_names
from tuyere_warehouse.ingestion.manifest import TABLE_SCHEMAS, LoadManifest
from tuyere_warehouse.ingestion.migration import FORMAT_1_CATALOG_SCHEMA, migrate_format_1
from tuyere_warehouse.ingestion.partitions import compute_partition_path, prepare_staging_directory
from tuyere_warehouse.ingestion.plan import LoadPlan
from tuyere_warehouse.ingestion.renames import apply_evident_renames
from tuyere_warehouse.ingestion.schema import CATALOG_SCHEMA, Partition
from tuyere_warehouse.ingestion.tables import (
    get_backup_path,
    get_table_path,
    get_time_ms,
    read_table,
    write_table,
)
from tuyere_warehouse.ingestion.tasks import LoadTask, load_file
from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage.integrity import get_verified_time_ns


def open_manifest(
    plant: Plant, *, withdraw_damaged: bool = False, follow_renames: bool = True
) -> LoadManifest:
    """Return the manifest of a raw store that is ready for dbt. The caller holds the plant's lock.

    Raises TuyereError if stored values would be missing from the warehouse.

    Args:
        withdraw_damaged: Withdraw the partitions that cannot be repaired, instead of raising.
        follow_renames: Carry history over to a renamed feed or furnace, or raise if unsure.
    """
    paths, warnings = plant.paths, list[str]()
    tables = {
        name: rows
        for name in TABLE_SCHEMAS
        if (rows := _read_or_restore_table(paths, name, warnings)) is not None
    }
    if (catalog := read_table(get_table_path(paths, "catalog"), CATALOG_SCHEMA)) is not None:
        tables["catalog"] = catalog
    old_catalog = None
    if "partitions" not in tables:
        old_catalog = read_table(get_table_path(paths, "catalog"), FORMAT_1_CATALOG_SCHEMA)
        if old_catalog is None and _has_history(paths):
            is_format_1 = "withdrawals" not in tables
            raise _build_table_error(paths, "catalog" if is_format_1 else "partitions")
    elif "withdrawals" not in tables:
        raise _build_table_error(paths, "withdrawals")
    manifest = LoadManifest(paths, tables)
    manifest.warnings += warnings
    if old_catalog is not None:
        damaged_paths = _find_damaged_paths(paths, set(old_catalog["path"]))
        migrate_format_1(plant, manifest, old_catalog, damaged_paths)
    _repair_partitions(plant, manifest, withdraw_damaged)
    manifest.commit()
    if follow_renames:
        apply_evident_renames(plant, manifest)
    return manifest


def is_partition_intact(paths: PlantPaths, path: str) -> bool:
    """A partition's name is the hash of its content."""
    file_path = paths.raw / path
    return file_path.exists() and compute_partition_path(file_path.read_bytes()) == path


def _read_or_restore_table(
    paths: PlantPaths, name: str, warnings: list[str]
) -> pl.DataFrame | None:
    path, backup_path = get_table_path(paths, name), get_backup_path(paths, name)
    rows = read_table(path, TABLE_SCHEMAS[name])
    if rows is None:
        rows = read_table(backup_path, TABLE_SCHEMAS[name])
        if rows is not None:
            write_table(rows, path)
            warnings.append(f"{path} was missing or damaged, and is restored from {backup_path}.")
    elif read_table(backup_path, TABLE_SCHEMAS[name]) is None:
        write_table(rows, backup_path)
    return rows


def _has_history(paths: PlantPaths) -> bool:
    """Partitions alone are no evidence: a first load may have been killed before its commit."""
    has_committed = get_table_path(paths, "files").exists() or paths.published.exists()
    return has_committed and any(paths.raw.glob("parts/*/*.parquet"))


def _build_table_error(paths: PlantPaths, name: str) -> TuyereError:
    return TuyereError(
        f"{get_table_path(paths, name)} is missing or damaged, and has no usable copy. Nothing was "
        f"published. Restore {paths.raw} from a backup. Without one, move that directory away: "
        "the next run then loads only the files that are in the inbox."
    )


def _find_damaged_paths(paths: PlantPaths, partition_paths: set[str]) -> set[str]:
    """Checks that each file exists, and hashes those written since the last successful load."""
    verified_ns, root = get_verified_time_ns(paths, "raw"), str(paths.raw)
    damaged_paths = set()
    for path in partition_paths:
        try:
            is_verified = os.stat(f"{root}/{path}").st_mtime_ns < verified_ns  # noqa: PTH116 (faster)
        except FileNotFoundError:
            is_verified = False
        if not is_verified and not is_partition_intact(paths, path):
            damaged_paths.add(path)
    return damaged_paths


def _repair_partitions(plant: Plant, manifest: LoadManifest, withdraw_damaged: bool) -> None:
    partitions = manifest.partitions.filter(pl.col("reason").ne_missing("damaged"))
    damaged_paths = _find_damaged_paths(
        plant.paths, {*partitions["path"], *manifest.catalog["path"]}
    )
    if not damaged_paths:
        return
    manifest.catalog = manifest.catalog.filter(~pl.col("path").is_in(damaged_paths))
    for path in damaged_paths.difference(partitions["path"]):  # filtered copies are derived again
        (plant.paths.raw / path).unlink(missing_ok=True)
    plan, lost = LoadPlan(plant), list[Partition]()
    damaged = partitions.filter(pl.col("path").is_in(damaged_paths))
    for key in damaged.select("feed", "file").unique(maintain_order=True).iter_rows():
        _reload_damaged_partitions(plan, manifest, key, damaged_paths)
        withdrawal_fields = {
            "state": "withdrawn",
            "reason": "damaged",
            "withdrawal_id": create_withdrawal_id(key, get_time_ms()),
            "withdrawn_ms": get_time_ms(),
        }
        file_partitions = []
        for partition in manifest.get_partitions(key):
            if partition.path in damaged_paths and not is_partition_intact(
                plant.paths, partition.path
            ):
                if partition.state != "withdrawn":
                    lost.append(partition)
                partition = partition._replace(**withdrawal_fields)  # type: ignore[arg-type]
            file_partitions.append(partition)
        manifest.set_partitions(key, file_partitions)
    if lost and not withdraw_damaged:
        first = lost[0]
        others = f" So are {len(lost) - 1:,} other partitions." if len(lost) > 1 else ""
        raise TuyereError(
            f"{plant.paths.raw / first.path} is missing or damaged.{others} It holds the values of "
            f"{first.file} (feed {first.feed}) for {first.day}. Nothing was published. Restore it "
            "from a backup, or put the file as it was last loaded back into the inbox. "
            "To continue without these values, run `tuyere withdraw --damaged`."
        )


def _reload_damaged_partitions(
    plan: LoadPlan, manifest: LoadManifest, key: tuple[str, str], damaged_paths: set[str]
) -> None:
    """Parse the file again, if the inbox still has the save that the damaged partitions hold."""
    stored = manifest.get_partitions(key)
    damaged = [p for p in stored if p.state == "current" and p.path in damaged_paths]
    if not damaged or key not in plan.matched_files:
        return
    for partition in damaged:  # or the parser would take it for an intact copy
        _set_aside(plan.paths.raw / partition.path)
    file = plan.matched_files[key]
    with prepare_staging_directory(plan.paths):
        result = load_file(LoadTask(plan.paths, key[0], plan.options[key[0]], file, None))
    parsed_paths = {partition.path for partition in result.partitions}
    if result.status != "loaded" or not (
        result.digest == damaged[0].digest or parsed_paths >= {p.parsed_path for p in damaged}
    ):
        return
    manifest.set_partitions(key, (p for p in stored if p not in damaged))
    manifest.record_result(key, result, plan.fingerprints[key[0]].options, file.modified_ms)
    names = format_names(partition.path for partition in damaged)
    manifest.warnings.append(f"Loaded {key[1]} again, to replace the missing or damaged {names}.")


def _set_aside(path: Path) -> None:
    if path.exists():
        path.replace(path.with_suffix(".damaged"))
