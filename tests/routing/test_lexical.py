import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilljudge.routing.lexical import route_lexically
from skilljudge.routing.model import Candidate, Request, Route


def skill(name, description, key=None, **fields):
    return Candidate(key or name, name, description, **fields)


def choice(query, *pool, limit=3, **settings):
    return route_lexically([Request(query, pool, limit, **settings)])[0]


CHARTS = skill("charts", "Plot bar graphs and histograms.")
LEASE = skill("lease-review", "审查租赁合同，指出押金条款的风险。")


@pytest.mark.parametrize("query", ["CHARTS", "ｃｈａｒｔｓ", "a chárt", "ch\u00adarts", "charting", "画个chart吧"])
def test_spelling_does_not_hide_a_word(query):
    assert choice(query, CHARTS).selected == ("charts",)


@pytest.mark.parametrize("query", ["a charter flight", "uncharted", "please do it for me", "?!", "这个可以吗"])
def test_parts_of_words_and_function_words_match_nothing(query):
    assert choice(query, CHARTS, LEASE, skill("x", "Please do it for me. 这个可以吗"), min_score=0).selected == ()


def test_c_family_languages_are_different_words():
    pool = skill("c", ""), skill("c++", ""), skill("c#", "")
    assert [choice(f"I write {each.name} code", *pool).selected for each in pool] == [("c",), ("c++",), ("c#",)]


def test_chinese_needs_no_spaces():
    assert choice("这份租赁合同的押金合理吗", CHARTS, LEASE).selected == ("lease-review",)


def test_one_stray_word_of_a_description_is_not_enough_and_two_are():
    assert choice("Meet me at the bar near the station", CHARTS).selected == ()
    assert choice("Draw a bar graph of the station's visitors", CHARTS).selected == ("charts",)


def test_words_of_an_exclusion_do_not_attract():
    slides = skill("slides", "Design decks. Do not use for .xlsx pivot tables. Adds speaker notes.")
    assert choice("xlsx pivot tables", slides).scores == {}
    assert choice("speaker notes", slides).selected == ("slides",)


def test_a_skill_asked_for_by_name_beats_a_closer_description():
    pool = skill("tidy-up", "Chores."), skill("photos", "Rename duplicate holiday photos.")
    assert choice("Use tidy-up on my duplicate holiday photos", *pool).selected == ("tidy-up", "photos")


def test_a_word_that_few_skills_have_counts_for_more():
    pool = [skill(f"s{number}", "ledger") for number in range(5)] + [skill("z", "wallet")]
    assert choice("ledger wallet", *pool, min_score=0).selected[0] == "z"


def test_ties_go_by_origin_then_installs_then_source():
    pool = [
        skill("a", "Unzip archives", origin="remote", installs=999),
        skill("b", "Unzip archives", origin="cache", installs=5, source="z"),
        skill("c-with-longer-name", "Unzip archives", origin="cache", installs=5, source="y"),
        skill("d2", "Unzip archives", origin="cache", installs=6, source="z"),
        skill("e", "Unzip archives"),
    ]
    assert choice("unzip archives", *pool, limit=5, min_score=1).selected == ("e", "d2", "c-with-longer-name", "b", "a")


def test_copies_of_a_skill_count_once_and_do_not_lower_its_score():
    copy = skill("charts", CHARTS.description, key="copy", origin="cache")
    both = choice("plot histograms", copy, CHARTS)
    assert both.selected == ("charts",)
    assert both.scores["charts"] == choice("plot histograms", CHARTS).scores["charts"]


def test_a_score_ignores_the_candidates_of_other_cases():
    alone = Request("plot histograms", (CHARTS,))
    other = Request("x", (skill("other", "Plot histograms"),))
    assert route_lexically([other, alone])[1] == route_lexically([alone])[0]


@pytest.mark.parametrize(
    ("query", "phrases", "applies"),
    [
        ("Deploying to PROD", {"match_all": ("deploy", "prod")}, True),
        ("deploy the product", {"match_all": ("deploy", "prod")}, False),
        ("deploy it", {"match_all": ("deploy",), "match_any": ("eu", "us")}, False),
        ("open a pull-request", {"match_any": ("x", "pull request")}, True),
        ("request a pull", {"match_any": ("pull request",)}, False),
        ("请开专票给我", {"match_any": ("专票",)}, True),
        ("it costs 5€", {"match_any": ("€",)}, True),
        ("it costs 5", {"match_any": ("€",)}, False),
    ],
)
def test_a_rule_applies_on_whole_phrases(query, phrases, applies):
    assert choice(query, CHARTS, routes=(Route(("charts",), **phrases),)).forced == (("charts",) if applies else ())


def test_a_rule_forces_the_preferred_copy_and_passes_over_an_absent_skill():
    copy = skill("charts", "", key="copy", origin="remote")
    assert choice("go", copy, CHARTS, routes=(Route(("absent", "charts"), ("go",)),)).selected == ("charts",)


WORDS = st.lists(st.sampled_from(["plot", "bar", "lease", "file", "the", "合同", "押金"]), max_size=5).map(" ".join)


@given(
    query=WORDS | st.text(),
    entries=st.lists(st.tuples(st.sampled_from("pqr"), WORDS, st.integers(0, 20)), min_size=1, max_size=5),
    limit=st.integers(1, 3),
)
def test_boosts_never_beat_a_rule_or_the_threshold_and_pool_order_is_irrelevant(query, entries, limit):
    pool = [skill(name, text, key=str(key)) for key, (name, text, _) in enumerate(entries)]
    boosts = {str(key): boost for key, (_, _, boost) in enumerate(entries)}
    settings = {"limit": limit, "routes": (Route(("q",), ("bar",)),)}
    plain, boosted = choice(query, *pool, **settings), choice(query, *pool, boosts=boosts, **settings)

    assert boosted.selected[: len(plain.forced)] == plain.forced
    assert all(key in plain.forced or plain.scores[key] >= 8 for key in boosted.selected)
    assert len({pool[int(key)].name for key in boosted.selected}) == len(boosted.selected) <= limit
    assert choice(query, *reversed(pool), boosts=boosts, **settings).selected == boosted.selected
