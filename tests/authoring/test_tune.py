import asyncio
import json
import random
import subprocess
from pathlib import Path

import pytest

from skilljudge.authoring.tune.description import SkillFile
from skilljudge.authoring.tune.search import Search, split
from skilljudge.core.config import load_config
from skilljudge.core.errors import InputError
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import load_skills
from tests.support.agents import put, put_skill
from tests.support.authoring import configure

SKILL = Path("skills/money/SKILL.md")
BAD, GOOD = "Money helpers.", "Use it for an invoice or a refund."
GREEDY = "For an invoice, refund, timezone."
NOISY = "For an invoice, refund, poem."
OWN = [f"The {word} of order {number} is a cent off." for word in ("invoice", "refund") for number in range(10)]


def suite(description, own=OWN):
    configure("trials = 1")
    put_skill(Path("skills"), "money", description)
    put_skill(Path("skills"), "zones", "Use it for a timezone, or any order of days.")
    for number, query in enumerate(own):
        put(Path(f"scenarios/money/{number:02}.json"), {"skills": ["money"], "query": query})
    put(Path("scenarios/zones/01.json"), {"skills": ["zones"], "query": "Which timezone is Lima in?"})
    put(Path("scenarios/money/not.json"), {"negative": True, "query": "Write a poem about coins."})


def tune(cli, *flags):
    done = cli("tune", "money", "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.slow
def test_a_bad_description_is_mended_and_no_trial_is_bought_twice(cli, writer):
    suite(BAD)
    before = SKILL.read_text()
    writer.replies = [{"descriptions": ["Use it for an invoice.", GOOD]}]
    done = cli("tune", "money")
    assert f"-description: {BAD}\n+description: {GOOD}\n" in done.stdout and SKILL.read_text() == before
    assert "95% interval" in done.stdout and "zones: Use it for a timezone" in done.stdout
    bought = len(writer.requests)
    found = tune(cli, "--write")
    assert SKILL.read_text() == before.replace(BAD, GOOD) and len(writer.requests) == bought
    held = found["held_out"]
    assert (held["queries"], held["after"]) == (10, 1) and held["interval"][0] > 0
    (prompt,) = writer.prompts
    assert sum(query in prompt for query in OWN) == 10


@pytest.mark.slow
def test_nothing_is_proposed_for_a_good_description(cli, writer):
    suite(GOOD, OWN[8:12])
    done = cli("tune", "money", "--write")
    assert done.returncode == 0 and "Nothing better was found" in done.stdout
    assert not writer.prompts and GOOD in SKILL.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("candidate", "loser"), [(GREEDY, "zones/01"), (NOISY, "money/not")])
def test_a_candidate_that_takes_what_is_not_its_own_is_refused(candidate, loser, cli, writer):
    suite(BAD)
    writer.replies = [{"descriptions": [candidate]}]
    found = tune(cli, "--write")
    ((loss,),) = (one["losses"] for one in found["candidates"])
    assert loss.startswith(loser) and found["candidates"][0]["rate"] > found["rate"]
    assert found["diff"] is None and BAD in SKILL.read_text()


@pytest.mark.slow
def test_a_small_suite_gets_more_queries_and_a_refused_candidate_gives_way_to_the_next(cli, writer):
    suite(BAD, OWN[:2])
    writer.replies = [{"should_load": OWN[2:], "should_not_load": []}, {"descriptions": [GOOD, GREEDY]}]
    found = tune(cli)
    assert [bool(one["losses"]) for one in found["candidates"]] == [True, False] and found["description"] == GOOD
    assert sum(query["model_written"] for query in found["queries"]) == 18


@pytest.mark.slow
def test_max_cost_holds_over_all_the_steps_and_a_stop_is_no_answer(cli, writer):
    suite(BAD)
    writer.replies = [{"descriptions": [GOOD]}]
    done = cli("tune", "money", "--write", "--max-cost", "0.03")
    assert done.returncode == 3 and "--max-cost was reached" in done.stderr
    assert "Nothing better" not in done.stdout and BAD in SKILL.read_text()
    assert writer.prompts and len(writer.queries) <= 0.03 / 0.001122 + 1


@pytest.mark.slow
def test_descriptions_that_cannot_be_used_are_asked_for_twice(cli, writer):
    suite(BAD)
    writer.replies = [{"descriptions": [BAD, "x" * 1025, "<b>invoice</b>"]}]
    done = cli("tune", "money", "--write")
    assert done.returncode == 3 and "asked twice" in done.stderr and len(writer.prompts) == 2
    assert BAD in SKILL.read_text()


@pytest.mark.slow
def test_a_query_is_tried_in_its_repository(cli, writer, tmp_path):
    suite(BAD, [])
    configure('trials = 1\n[agents.lister]\nprogram = "ls"')
    put(tmp_path / "shop/till.py", "")
    for words in (["init", "-q"], ["add", "-A"], ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-qm", "v"]):
        subprocess.run(["git", *words], cwd=tmp_path / "shop", check=True)
    scenario = {"skills": ["money"], "query": OWN[0], "repository": str(tmp_path / "shop")}
    put(Path("scenarios/money/01.json"), scenario)
    cli("tune", "money", "--agent", "lister", "--out", "out")
    assert "till.py" in Path("out/transcripts/money/01/lister/skilled-1.jsonl").read_text()


def test_with_no_query_it_points_at_draft(cli, writer):
    suite(BAD, [])
    done = cli("tune", "money")
    assert done.returncode == 2 and "skilljudge draft money" in done.stderr and not writer.requests


def skill_file(content):
    put(SKILL).write_bytes(content)
    (skill,) = load_skills(load_config())
    return SkillFile(skill)


@pytest.mark.parametrize("old", ["Old.", '"Old: so"', ">-\n  Old\n\n  and long", "\n  Old\n  and long"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_only_the_description_is_rewritten(old, encoding, end):
    def page(description):
        text = f"---\nname: money # ours\ndescription: {description}\nlicense: MIT\n---\ndescription: café\n"
        return text.replace("\n", end).encode(encoding)

    skill_file(page(old)).write("New: für #1")
    assert SKILL.read_bytes() == page("'New: für #1'")


def test_a_file_that_was_edited_meanwhile_is_left_alone():
    file = skill_file(b"---\nname: money\ndescription: Old.\n---\nBody\n")
    put_skill(Path("skills"), "money", "Mine.")
    with pytest.raises(InputError, match="has changed"):
        file.write("New.")
    assert "Mine." in SKILL.read_text()


class Simulated:
    """Two trials are drawn from a description's chance on each query. No guard ever objects."""

    def __init__(self, rng, chance):
        self.rng, self.chance = rng, chance

    def draw(self, description, queries):
        chances = {query.id: self.chance(self.rng, description) for query in queries}
        return {id: sum(self.rng.random() < chance for _ in range(2)) / 2 for id, chance in chances.items()}

    async def rates(self, descriptions, queries):
        return [self.draw(description, queries) for description in descriptions]

    async def losses(self, description, controls, neighbours):
        return []


def share_of_claims(chance, size, runs=1000):
    queries = [Scenario(id=str(number), query=f"query {number}", skills=("money",)) for number in range(size)]
    trials = Simulated(random.Random(size), chance)

    async def propose(choosing):
        return ["a", "b", "c"]

    async def claims():
        search = Search()
        await search.carry_out(queries, trials.draw("today", queries), propose, trials)
        return search.better is not None

    async def simulate():
        return sum([await claims() for _ in range(runs)]) / runs

    return asyncio.run(simulate())


EQUALS = {
    "coin": lambda rng, description: 0.5,
    "mostly right": lambda rng, description: 0.8,
    "all or nothing": lambda rng, description: rng.random() < 0.5,
}


@pytest.mark.parametrize("size", [10, 20, 60])
@pytest.mark.parametrize("kind", EQUALS)
def test_among_equal_candidates_a_gain_is_claimed_in_at_most_one_run_of_twenty(kind, size):
    assert share_of_claims(EQUALS[kind], size) <= 0.05


@pytest.mark.parametrize(("today", "size"), [(0.2, 20), (0.5, 60)])
def test_a_real_gain_is_claimed_in_nearly_every_run(today, size):
    assert share_of_claims(lambda rng, description: 0.9 if description == "b" else today, size) >= 0.95


def test_the_halves_are_apart_and_each_has_both_kinds():
    queries = [Scenario(id=str(number), query=f"query {number}", negative=number < 4) for number in range(12)]
    choosing, held = split(queries)
    assert sorted(one.id for one in (*choosing, *held)) == sorted(one.id for one in queries)
    assert [sum(one.negative for one in half) for half in (choosing, held)] == [2, 2]
    assert split(queries[::-1]) == (choosing, held)
