"""Bringing a case's record and its other files up to date, when the user has edited its labels."""

import shutil
import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from zoo_core.base.files import atomic, sha256, writing_to
from zoo_core.base.progress import log
from zoo_core.cohorts.inputs import Input
from zoo_core.cohorts.label_files import correction_of, read_case
from zoo_core.imaging.scan import Scan
from zoo_core.imaging.volume import on_grid_of
from zoo_core.interfaces.values import Findings
from zoo_core.registry.analyses import Analyses, rejected
from zoo_core.results.exports import MESH_SUFFIX, NOT_EXPORTED, SEG, Exported, write_exports
from zoo_core.results.folder import update_record
from zoo_core.results.page import OVERVIEW, write_pages
from zoo_core.results.record import REPORT, Result
from zoo_core.results.sources import Source

_SINCE_EDITED = "Since the labels were edited, "


def analyses_of(result: Result) -> Analyses:
    """Return the analyses that the case was made with."""
    return Analyses.recorded(result.provenance.get("settings", {}))


def remeasured(
    folder: Path,
    result: Result,
    analyses: Analyses,
    input: Input | None = None,
    exports: Collection[str] = (),
    with_report: bool = False,
) -> Result:
    """Measure edited labels, and renew the record and every file that was derived from the labels.

    `input` is the case's own; without it, it is looked for where it was. `exports` are wanted besides.
    """
    digest = correction_of(folder, result)
    labels, structures = read_case(folder, result)
    result = _with_first_verdict(result)
    findings = _judged(analyses.measure(structures, result.stated_side), result, analyses, bool(digest))
    notes = [note for note in result.notes if not note.startswith((_SINCE_EDITED, NOT_EXPORTED))]
    # The recipe is dropped so that, if the edit is undone, the case is segmented again.
    changes = {"corrected_sha256": digest, "recipe": None, "notes": notes, "files": dict(result.files)}
    result = result.with_findings(findings).model_copy(update=changes)
    result.exports = sorted({*result.exports, *exports})
    with_report = with_report or REPORT in result.files
    scan = _scan_of(folder, result, input) if with_report or "seg" in result.exports else None
    with writing_to(folder.parent), tempfile.TemporaryDirectory() as scratch:
        _derive(Path(scratch), result, Exported(scan, labels, result.labels, findings, analyses), with_report)
        _replace_derived(folder, Path(scratch), result)
    update_record(folder, result)
    return result


def _with_first_verdict(result: Result) -> Result:
    """Record what a case of zoo 0.1.0 says only through its status and its doubts."""
    if result.scan_doubts is not None:
        return result
    own = not result.corrected_sha256
    first = {"scan_doubts": result.doubts if own else [], "first_rejection": result.reason if own else None}
    return result.model_copy(update=first)


def _judged(findings: Findings, result: Result, analyses: Analyses, is_edited: bool) -> Findings:
    """An edit changes the labels, but not the image, so what was doubted of the image stays in doubt."""
    if result.first_rejection and not is_edited:
        return rejected(findings, result.first_rejection)
    doubts = [*findings.doubts, *(result.scan_doubts or ())]
    if result.first_rejection:
        doubts.append(f"before its labels were edited, it was rejected: {result.first_rejection}")
    for name in analyses.needing_the_scan:
        doubts.append(
            f"the {name} analysis needs the scan, so it has given no figures for the corrected labels"
        )
    return replace(findings, doubts=tuple(doubts))


def _scan_of(folder: Path, result: Result, input: Input | None) -> Scan | None:
    input = input or (Input(Source.at(Path(result.input))) if result.input else None)
    return input.read(result) if input and input.gave(result, folder) else None


def _derive(scratch: Path, result: Result, case: Exported, with_report: bool) -> None:
    if "probabilities" in result.exports:
        result.notes.append(f"{_SINCE_EDITED}probability maps no longer match them, and none are made anew.")
    if not case.scan and "seg" in result.exports:
        result.exports.remove("seg")  # so that a run which has the scan writes it again
    result.notes += write_exports(scratch, set(result.exports) - {"probabilities"}, case)
    if with_report:
        image = on_grid_of(case.labels, case.scan.volume, "the scan and its labels") if case.scan else None
        write_pages(scratch, result, image, case.labels, case.findings)


def _replace_derived(folder: Path, scratch: Path, result: Result) -> None:
    """Renew or remove each of zoo's derived files. One that the user has edited stays."""
    derived = {name for name in result.files if name in (REPORT, OVERVIEW, SEG) or name.endswith(MESH_SUFFIX)}
    for name in sorted(derived | {path.name for path in scratch.iterdir()}):
        target, renewed = folder / name, scratch / name
        if target.exists() and sha256(target) != result.files.get(name):
            _tell(result, f"{name} is out of date. It was kept, because it is not as zoo wrote it.")
        elif renewed.exists():
            with atomic(target) as new:
                shutil.copyfile(renewed, new)
            result.files[name] = sha256(renewed)
        else:
            target.unlink(missing_ok=True)
            del result.files[name]
            needs_scan = name == OVERVIEW or (name == SEG and "seg" not in result.exports)
            remedy = " It needs the scan; zoo run writes it again." if needs_scan else ""
            _tell(result, f"{name} was out of date, and has been removed.{remedy}")


def _tell(result: Result, message: str) -> None:
    result.notes.append(_SINCE_EDITED + message)
    log.warning("%s: %s", result.case, _SINCE_EDITED + message)
