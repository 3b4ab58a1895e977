"""What holds for every option in conf/regularizer and conf/augmentation."""

import re
import subprocess
import sys

import pytest

from ablate.cli.catalogue import options
from ablate.errors import InputError
from ablate.hashing import digest
from ablate.testing import check_regularizer
from scripts import check_pairs, method_cards
from tests.support import ROOT, RUNNABLE, recipe

every_option = pytest.mark.parametrize("option", options(), ids=lambda option: option.override)


@every_option
def test_every_option_passes_the_checks(option):
    if "???" in option.node.values():
        with pytest.raises(InputError, match="needs a value"):
            check_regularizer(option.override)
    else:
        assert check_regularizer(option.override)["resuming_is_exact"] == "passed"


@every_option
def test_every_option_has_what_its_card_needs(option):
    summary, _formula, *rest = option.paragraphs
    assert summary.endswith(".") and len(summary) < 100
    assert any(paragraph.startswith("Use it") for paragraph in rest)
    assert rest[-1].startswith("Source: ")
    keys = option.node.keys() - {"_target_", "search"}
    assert keys <= option.comments.keys()
    assert option.node.get("search", {}).keys() <= keys


def test_the_cards_have_not_drifted():
    found = method_cards.PAGE.read_text("utf-8")
    assert found == method_cards.page(), "Run python scripts/method_cards.py"


def test_a_card_gives_the_default_of_each_variant():
    page = method_cards.page()
    assert "${" not in page and "suggests" not in page
    for word in ("regularizer.weight_noise.kind=update", "regularizer.weight_noise.kind=forward"):
        (method,) = recipe("regularizer=weight_noise", word).methods.values()
        (shown,) = re.findall(rf"\| `std` \|[^|]*`([^`]+)` for `kind={method.kind}`", page)
        assert float(shown) == method.std


def test_help_lists_every_method_without_importing_torch():
    command = [sys.executable, "-X", "importtime", "-m", "ablate", "--help"]
    shown = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    lines = [line.split(maxsplit=1) for line in shown.stdout.splitlines()]
    assert all([option.name, option.summary] in lines for option in options())
    assert "hydra" in shown.stderr and "torch" not in shown.stderr


@pytest.mark.parametrize(
    "pair", check_pairs.pairs(sample=15), ids=lambda pair: "+".join(o.name for o in pair)
)
def test_a_pair_trains_or_is_refused_at_launch(pair):
    assert [reason for kind, reason in check_pairs.verdicts(pair) if kind == "FAILS"] == []


def test_the_order_of_regularizers_does_not_matter():
    names = [o.name for o in options() if o.group == "regularizer" and o.override in RUNNABLE]
    forward, backward = (recipe(f"regularizer=[{','.join(n)}]") for n in (names, names[::-1]))
    assert len(forward.methods) == len(names)
    assert digest(forward) == digest(backward)
