"""The matching rules, by name. Nothing outside this package asks which rule it has."""

from paratope.repertoire.rules.base import Rule
from paratope.repertoire.rules.chunk import ChunkRule
from paratope.repertoire.rules.contiguous import ContiguousRule
from paratope.repertoire.rules.hamming import HammingRule
from paratope.repertoire.rules.matrix import MatrixRule
from paratope.repertoire.rules.pattern import PatternAtLeastRule, PatternRule

RULES: dict[str, type[Rule]] = {
    rule.name: rule
    for rule in (
        ContiguousRule,
        ChunkRule,
        HammingRule,
        PatternRule,
        PatternAtLeastRule,
        MatrixRule,
    )
}
