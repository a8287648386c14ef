"""Shows a job's news: progress, losses, pairs a second and validation scores."""

from typing import Any, Self

from tqdm import tqdm

from pipeline.progress import progress_bar
from pipeline.train.job import Job


class Terminal:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.bar: tqdm | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def show(self, kind: str, content: Any) -> None:
        if kind == "note":
            self._close()
            print(content, flush=True)
        elif kind == "step" and self.bar is None:  # the first says where the workers start
            total = self.job.phase.training.steps
            self.bar = progress_bar(self.job.model, total, initial=content, unit="step")
        elif kind in ("step", "entry") and self.bar is not None:
            entry = content if kind == "entry" else {"step": content}
            if "pairs_per_second" in entry:
                self.bar.set_postfix_str(_summary(entry), refresh=False)
            elif kind == "entry":
                scores = (f"{name} {value:.3f}" for name, value in entry.items() if "/" in name)
                self.bar.write(f"step {entry['step']}: {', '.join(scores)}")
            self.bar.update(max(0, entry["step"] - self.bar.n))

    def _close(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None


def _summary(entry: dict[str, float]) -> str:
    shown = [name for name in ("generator", "l1", "adversarial") if f"loss/{name}" in entry]
    parts = [f"{name} {entry[f'loss/{name}']:.3f}" for name in shown]
    if "skipped_steps" in entry:
        parts.append(f"{entry['skipped_steps']} steps skipped")
    return ", ".join([f"{entry['pairs_per_second']:.1f} pairs/s", *parts])
