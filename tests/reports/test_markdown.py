from pathlib import Path

from markdown_it import MarkdownIt

from skilljudge.core.events import Evidence
from skilljudge.reports.markdown import render
from tests.support.graded import arms, check, report_of, trial


def as_html(report):
    return MarkdownIt("commonmark").enable("table").render(render(report))


def test_it_leads_with_the_answer_and_puts_what_needs_attention_first():
    text = render(report_of(Path("run"), arms("a-good", "PPP", "FFF") + arms("z-worse", "FFFE", "PPP")))
    assert text.split("\n\n")[1].startswith("**No difference shows")
    assert "| z-worse | 0/3, 1 error | 3/3 | saturated | skill hurts |\n| a-good |" in text
    assert "| z-worse | Signs the payment | 0/3, 1 error | 3/3 | skill hurts |" in text
    assert "Compare the two transcripts" in text
    assert "### What broke" in text


def test_users_text_makes_no_markup_link_or_mention():
    hostile = "a|b <img src=x> ![i](x.png) **b** @someone #12\n# title\n```\n</details>"
    failed = check("F", text=hostile, reason=hostile, evidence=(Evidence(0, 0, 1, hostile),))
    trials = [trial(hostile, "skilled", failed, agent=hostile), trial("b", "skilled", reason=hostile)]
    html = as_html(report_of(Path("run"), trials, incomplete=hostile))
    assert not [tag for tag in ("<img", "<a ", "<h1", "</details", "<strong>b") if tag in html]
    assert html.count("<pre>") == 1
    assert "@someone" not in html.partition("<pre>")[0]


def test_a_large_run_still_fits_in_a_comment():
    trials = [trial(f"s{n}", "skilled", check("F", reason="why " * 200)) for n in range(400)]
    text = render(report_of(Path("run"), trials))
    assert len(text) < 65_536
    assert "And 300 more" in text
    assert text.endswith("The HTML report has all of it.\n")
