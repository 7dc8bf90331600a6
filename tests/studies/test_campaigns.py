from pathlib import Path

import pandas as pd
import pytest

from pemlife.studies.campaigns import campaign_study, coverage, verdict_scores
from pemlife.studies.recorded import recorded


def test_the_recorded_campaigns_are_what_the_code_gives_and_their_intervals_hold():
    campaigns = recorded("simulated-campaigns.csv")
    assert campaign_study(range(4)).to_numpy() == pytest.approx(campaigns[:4].to_numpy(), rel=0.01, abs=0.02)
    assert len(campaigns) == 500
    assert 85 <= coverage(campaigns).loc["all", "with the scatter"] <= 95


def test_the_docs_show_the_recorded_coverage():
    page = (Path(__file__).parents[2] / "docs/campaigns.md").read_text(encoding="utf-8")
    for _, held in coverage(recorded("simulated-campaigns.csv")).items():
        assert f"(%) | {' | '.join(f'{share:.0f}' for share in held)} |" in page


def test_equal_designs_are_seldom_settled_and_the_docs_show_the_verdicts():
    verdicts = [recorded("simulated-designs.csv"), recorded("battery-designs.csv")]
    scores = verdict_scores(pd.concat(verdicts, ignore_index=True))
    assert (scores["settled, and wrong"] <= 15).all()
    page = (Path(__file__).parents[2] / "docs/campaigns.md").read_text(encoding="utf-8")
    for case, row in scores.iterrows():
        assert f"| {case} | {' | '.join(f'{share:.0f}' for share in row.dropna())} |" in page
