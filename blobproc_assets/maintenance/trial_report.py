"""Renders a trial as tables, a plot and an HTML page, with the worst changes first."""

import base64
import io
import json
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from blobproc_assets.maintenance.trials import MEASURES, ResultSummary, Trial
from blobproc_assets.models import Status, utc_now

_CHANGE_THRESHOLD = 0.1
"""The fraction by which a measure must change to count as better or worse."""
_COLORS = {
    "failed": "#b3261e",
    "worse": "#e07b00",
    "changed": "#7a5cc7",
    "same": "#8a939c",
    "better": "#1b8a5a",
    "recovered": "#1769aa",
}
"""The color of each outcome, worst first."""
_MAX_LISTED_DOCUMENTS = 1000
_MAX_LINEAR_RATIO = 20


class TrialReport:
    """Requires a trial with at least one document."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self._measures = list(MEASURES[trial.asset])
        self._old = self._build_frame({pair.sha1: pair.old for pair in trial.pairs})
        self._new = self._build_frame({pair.sha1: pair.new for pair in trial.pairs})

    def _build_frame(self, summaries: dict[str, ResultSummary]) -> pd.DataFrame:
        rows = [
            asdict(summary) | dict.fromkeys(self._measures, 0) | {**summary.measures}
            for summary in summaries.values()
        ]
        frame = pd.DataFrame(rows, pd.Index(list(summaries), name="sha1")).drop(columns="measures")
        return frame.astype({"status": str, "seconds": float})

    @cached_property
    def changes(self) -> pd.DataFrame:
        """One row per document. `loss` is the sum of the fractions lost of the title and of each measure."""
        old, new = (
            side[self._measures].assign(title=side["title"].ne("").astype(int))
            for side in (self._old, self._new)
        )
        relative_changes = ((new - old) / old.where(old > new, new)).fillna(0)
        had_succeeded, has_succeeded = (side["status"].eq(Status.SUCCESS) for side in (self._old, self._new))
        outcome = pd.Series("same", old.index).case_when(
            [
                (had_succeeded & ~has_succeeded, "failed"),
                (has_succeeded & ~had_succeeded, "recovered"),
                (relative_changes.lt(-_CHANGE_THRESHOLD).any(axis=1), "worse"),
                (relative_changes.gt(_CHANGE_THRESHOLD).any(axis=1), "better"),
                (self._old[["title", "names"]].ne(self._new[["title", "names"]]).any(axis=1), "changed"),
            ]
        )
        sides = {f"{label} {name}": side[name] for name in self._old for label, side in self._sides}
        return pd.DataFrame(
            {
                "outcome": pd.Categorical(outcome, list(_COLORS)),
                "loss": relative_changes.clip(upper=0).abs().sum(axis=1).round(2),
                **sides,
            }
        ).sort_values(["outcome", "loss", "sha1"], ascending=[True, False, True])

    @property
    def _sides(self) -> tuple[tuple[str, pd.DataFrame], ...]:
        return ("old", self._old), ("new", self._new)

    @property
    def outcome_counts(self) -> dict[str, int]:
        counts = self.changes["outcome"].value_counts(sort=False)
        return {str(outcome): int(count) for outcome, count in counts.items() if count}

    @property
    def summary(self) -> list[dict[str, Any]]:
        def summarize_side(side: pd.DataFrame) -> dict[str, float]:
            title_count = {"documents with a title": side["title"].ne("").sum()} if "authors" in side else {}
            return {
                "failures": side["status"].ne(Status.SUCCESS).sum(),
                **title_count,
                **{f"{name}, mean": side[name].mean() for name in self._measures},
                "seconds per document, median": side["seconds"].median(),
            }

        frame = pd.DataFrame({label: summarize_side(side) for label, side in self._sides})
        frame["change in percent"] = (
            (100 * (frame["new"] / frame["old"] - 1)).where(frame["old"] > 0).round(1)
        )
        return _to_records(frame.round(2).rename_axis("measure"))

    def get_worst_changes(self, count: int) -> list[dict[str, Any]]:
        return _to_records(self.changes.head(count))

    def get_brief_changes(self, count: int) -> list[dict[str, str]]:
        """Return the worst changes with all differences in one column, for narrow displays."""

        def describe_differences(row: dict[str, Any]) -> str:
            if row["outcome"] == "failed":
                return f"{row['new status']}: {row['new reason']}"
            pairs = ((name, row[f"old {name}"], row[f"new {name}"]) for name in (*self._measures, "title"))
            return "; ".join(f"{name} {old!r} → {new!r}" for name, old, new in pairs if old != new)

        return [
            {"sha1": row["sha1"], "outcome": row["outcome"], "old → new": describe_differences(row)}
            for row in self.get_worst_changes(count)
        ]

    @cached_property
    def plot(self) -> str:
        """A scatter plot as a PNG data URL. A point below the diagonal is a measure that decreased."""
        figure = Figure(figsize=(2.9 * len(self._measures), 3.3), dpi=96, layout="constrained")
        for axes, name in zip(figure.subplots(1, len(self._measures)), self._measures, strict=True):
            axis_max = 1.05 * max(self._old[name].max(), self._new[name].max(), 1)
            axes.plot((0, axis_max), (0, axis_max), color="#c9ced4", linewidth=1, zorder=0)
            for outcome in reversed(self.outcome_counts):  # draws the worst on top
                rows = self.changes[self.changes["outcome"] == outcome]
                points = rows[f"old {name}"], rows[f"new {name}"]
                axes.scatter(*points, s=22, alpha=0.7, color=_COLORS[outcome], label=outcome, clip_on=False)
            axes.set(title=name, xlabel="old", ylabel="new", xlim=(0, axis_max), ylim=(0, axis_max))
            axes.locator_params(nbins=4, integer=True)
            if axis_max > _MAX_LINEAR_RATIO * max(self._old[name].median(), self._new[name].median(), 1):
                axes.set(xscale="symlog", yscale="symlog")  # so that outliers do not compress the rest
            axes.spines[["top", "right"]].set_visible(False)
        legend = figure.axes[0].get_legend_handles_labels()
        figure.legend(*legend, loc="outside lower center", ncols=len(_COLORS), frameon=False, reverse=True)
        figure.savefig(image := io.BytesIO(), format="png")
        return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"

    def write(self, path: Path) -> None:
        """Write the report to `path` as a self-contained HTML file."""
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("blobproc_assets.maintenance"), autoescape=True, trim_blocks=True
        )
        page = templates.get_template("trial.html").render(
            report=self,
            trial=self.trial,
            rows=self.get_worst_changes(_MAX_LISTED_DOCUMENTS),
            measures=self._measures,
            colors=_COLORS,
            threshold=_CHANGE_THRESHOLD,
            old_producers=self._old["producer"].value_counts().to_dict(),
            created_at=utc_now(),
        )
        path.write_text(page, encoding="utf-8")


def _to_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Convert through JSON, which replaces NaN and NumPy scalars with plain values."""
    records: list[dict[str, Any]] = json.loads(frame.reset_index().to_json(orient="records"))
    return records
