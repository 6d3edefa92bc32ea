from skilljudge.core.config import Config, load_config
from skilljudge.core.skills.model import find_skills
from skilljudge.lint.descriptions import check_descriptions
from skilljudge.routing.route import route


def test_the_stellar_scenarios_give_the_documented_figures(corpus):
    stellar = corpus / "stellar"
    tally = route((), load_config(scenarios=stellar / "evals" / "scenarios", skills=stellar / "skills")).tally
    counts = [tally.counts(metric) for metric in ("exact_order", "top_one", "negative_rejection", "limit_compliance")]
    assert counts == [(12, 24), (12, 23), (1, 1), (24, 24)]


def test_skills_on_one_subject_need_not_collide(corpus):
    skills = find_skills(corpus / "stellar" / "skills")
    assert len(skills) == 8
    assert check_descriptions(skills, Config()) == []
