"""The example that trains an LSTM on lines of mixed lengths, and samples inside the graph."""

from pathlib import Path

import pytest

NOUNS = Path("/usr/share/wordnet/index.noun")


def test_it_learns_to_spell_english_nouns(run, tmp_path):
    if not NOUNS.exists():
        pytest.skip("Debian's wordnet-base is not installed")
    nouns = [line.split()[0].replace("_", " ") for line in NOUNS.read_text().splitlines() if line[0] != " "]
    (tmp_path / "nouns.txt").write_text("\n".join(nouns))
    lines = run("char_lstm", tmp_path / "nouns.txt", 500).stdout.splitlines()
    # Without a state, no model can get below the entropy of pairs of letters, 2.64.
    assert float(lines[4].split()[-1]) < 2.55
    samples = lines[5:]
    assert len(set(samples)) == 8 and len(set(map(len, samples))) > 2
    assert set("".join(samples)) <= set("".join(nouns))
