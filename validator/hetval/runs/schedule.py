"""Run variants side by side, each after those that it needs."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

from hetval import processes
from hetval.model.report import Report, Unchecked
from hetval.model.variant import Variant, with_needs

Worker = Callable[[Variant, Sequence[Variant]], Report]  # a variant and all that it needs
Progress = Callable[[str], None]


def schedule(variants: Sequence[Variant], work: Worker, jobs: int, progress: Progress) -> Report:
    """Give `work` each resolved variant whose needs passed. A failure stops only dependants."""
    done = {v.id: Report(variants=(v,)) for v in variants if v.status != "resolved"}
    waiting = [variant for variant in variants if variant.id not in done]
    running: dict[Future[Report], Variant] = {}

    def finish(report: Report) -> None:
        (variant,) = report.variants
        done[variant.id] = report
        note = "unchanged" if variant.cached else f"{variant.seconds:.0f} s"
        progress(f"[{len(done)}/{len(variants)}] {variant.id}: {variant.status} ({note})")

    def start(variant: Variant) -> None:
        needs = [done[need.id].variants[0] for need in with_needs(variants, variant.needs)]
        if stopped := [need.id for need in needs if need.status != "passed"]:
            why = f"it needs {', '.join(stopped)}, which did not pass"
            skipped = Unchecked(variant.id, "the variant", why, required=True)
            finish(Report(unchecked=(skipped,), variants=(replace(variant, status="blocked"),)))
        else:
            progress(f"{variant.id}: started")
            running[pool.submit(work, variant, needs)] = variant

    with ThreadPoolExecutor(max_workers=jobs) as pool:
        try:
            while waiting or running:
                ready = next((v for v in waiting if done.keys() >= set(v.needs)), None)
                if ready and len(running) < jobs:
                    waiting.remove(ready)
                    start(ready)
                    continue
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    del running[future]
                    finish(future.result())
        except BaseException:
            processes.stop_all()
            pool.shutdown(cancel_futures=True)
            processes.resume()
            raise
    return sum((done[variant.id] for variant in variants), Report())
