"""Getting runs trained: takes what the store has, and sends the rest out in cohorts."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from ablate.engine import gauging
from ablate.engine.loop import runs_at_once
from ablate.hashing import digest
from ablate.protocol import Gauge
from ablate.protocol.fit import Figures
from ablate.provenance import code_fingerprint
from ablate.store.result import Record, Result
from ablate.store.runs import Store
from ablate.study.executor import Executor, was_lost
from ablate.study.jobs import GaugeJob, Job, TrainJob
from ablate.study.listener import Listener
from ablate.study.resolve import Work


class Scheduler:
    def __init__(
        self, store: Store, executor: Executor, listener: Listener, total: int, threads: int
    ) -> None:
        self._store, self._executor, self._listener = store, executor, listener
        self._total, self._threads = total, threads
        self._done = 0
        self._running: dict[str, float] = {}
        self.records: dict[str, Record] = {}  # without histories, so that memory stays flat
        self.readings: dict[str, list[str]] = defaultdict(list)  # run -> its gauges' records
        # Hears the names of the store's files before work on them starts.
        self.on_need: Callable[[Iterable[str]], None] = lambda _: None
        self.on_job_stored: Callable[[], None] = lambda: None

    def is_finished(self, name: str) -> bool:
        if name not in self.records and (record := self._store.find(name)):
            self._remember(record)
        return name in self.records

    def train(self, works: Sequence[Work]) -> None:
        self.on_need(name for work in works for name in (work.run.id, *work.data.arrays.values()))
        missing = {work.run.id: work for work in works if not self.is_finished(work.run.id)}
        self._done += len(works) - len(missing)
        self._train(list(missing.values()))
        # A search builds on every trial, so a worker's bad luck would change its answer.
        lost = [w for n, w in missing.items() if w.run.is_trial and was_lost(self.records[n].error)]
        self._done -= len(lost)
        self._train(lost)

    def _train(self, works: list[Work]) -> None:
        for _ in self._execute(self._cohorts(works)):
            self._done += 1
            self._show()
        self._show()

    def gauge(self, works: Sequence[Work], gauges: Sequence[Gauge]) -> None:
        """Measure every finished run with every gauge, from its stored weights."""
        named = {digest(g, code_fingerprint(gauging, type(g))): g for g in gauges}
        self.on_need(digest(work.run.id, key) for work in works for key in named)

        def jobs() -> Iterator[Job]:
            for name, work in {work.run.id: work for work in works}.items():
                if self.records[name].status != "ok":
                    continue
                wanted = {digest(name, key): gauge for key, gauge in named.items()}
                self.readings[name] = list(wanted)
                if missing := {k: gauge for k, gauge in wanted.items() if not self.is_finished(k)}:
                    yield GaugeJob(
                        data=work.data,
                        device=work.device,
                        threads=self._threads,
                        spec=work.run,
                        trained=Result.read(self._store.path(name)),
                        gauges=missing,
                    )

        for _ in self._execute(jobs()):
            pass

    def figures(self, name: str) -> Figures:
        found = dict(self.records[name].figures)
        for reading in self.readings.get(name, ()):
            found |= self.records[reading].figures if reading in self.records else {}
        return found

    def gauge_errors(self) -> set[str]:
        names = [name for readings in self.readings.values() for name in readings]
        return {self.records[name].error for name in names if name in self.records} - {""}

    def history(self, name: str) -> list[Figures]:
        return Result.read(self._store.path(name), weights=False).record.history

    def _execute(self, jobs: Iterable[Job]) -> Iterator[Record]:
        # Closed at once on an error, so that workers stop before the study is recorded.
        with closing(self._executor.run(jobs, self._report)) as finished:
            for results in finished:
                for result in results:
                    self._store.add(result)
                    self._running.pop(result.record.id, None)
                    yield self._remember(result.record)
                self.on_job_stored()

    def _remember(self, record: Record) -> Record:
        self.records[record.id] = Record(record.id, record.status, record.figures, [], record.error)
        return record

    def _cohorts(self, works: list[Work]) -> Iterator[Job]:
        alike: dict[object, list[Work]] = defaultdict(list)
        for work in works:
            recipe = work.run.recipe
            together = (recipe.stacked or recipe.abreast) and not recipe.using("fit")
            key = (recipe.common().structure(), work.data.id, work.device)
            alike[key if together else work.run.id].append(work)
        for group in alike.values():
            first, recipe = group[0], group[0].run.recipe
            largest = runs_at_once(recipe, recipe.trainer.device)
            slots = self._executor.slots(first.device)
            count = cohorts_for(len(group), len(works), largest, slots)
            for part in np.array_split(np.arange(len(group)), count):
                rounds = max((self._total - self._done) / (len(part) * slots), 1)
                yield TrainJob(
                    data=first.data,
                    device=first.device,
                    threads=self._threads_for(first),
                    runs=[replace(group[index].run, rounds=rounds) for index in part],
                    checkpoints=self._store.checkpoints,
                )

    def _threads_for(self, work: Work) -> int:
        if work.device != "cpu":
            return self._executor.threads_beside(work.device)
        return 1 if work.run.recipe.stacked else self._threads

    def _report(self, job: Job, share: float) -> None:
        self._running |= dict.fromkeys(job.ids, min(share, 0.99))
        self._show()

    def _show(self) -> None:
        self._listener.progress(self._done + sum(self._running.values()), self._total)


def cohorts_for(runs: int, among: int, largest: int, slots: int) -> int:
    """Into how many cohorts to divide `runs` that are alike, `among` all that wait."""
    # As large as helps, but small enough to give every slot its share.
    count = math.ceil(runs / min(largest, math.ceil(among / slots)))
    # A last round with fewer cohorts than slots would leave some idle.
    return count if count <= slots else min(runs, slots * math.ceil(count / slots))
