"""What alignment may add to a plan's code once it is linked into a program."""

from __future__ import annotations

from lwcc.compiler.ir.machine.padding import Padding, most_growth
from lwcc.compiler.job import Job
from lwcc.compiler.search.plan import Plan
from lwcc.compiler.target import Target, Unit


def linked_padding(job: Job, target: Target, plan: Plan, unit: Unit) -> Padding:
    """With that of round keys in flash, each table of which is a file of its own."""
    word = max(2, target.traits.limb_bits // 8)
    keys = most_growth([(plan.keys_bytes, plan.alignment)], word) - plan.keys_bytes
    return unit.padding._replace(flash=unit.padding.flash + keys * len(plan.kernels) * job.keys_in_flash)


def expected_padding(job: Job, target: Target, plan: Plan) -> int:
    """Within a budget, tables are aligned for speed. For size they need not be."""
    if not (job.counts_padding and job.has_code_budget and target.traits.page_bytes):
        return 0
    longest = max((len(table.content) for table in plan.tables if table.indexed), default=1)
    return min(target.traits.page_bytes, longest) - 1
