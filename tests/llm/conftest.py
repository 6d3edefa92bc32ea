from tests.judge.grading import judge_fixture, spec_fixture  # noqa: F401
