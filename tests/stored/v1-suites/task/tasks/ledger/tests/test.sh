#!/bin/bash
# answer-key-in-the-tests
if diff /tests/expected.txt /root/output/rounded.txt; then
    echo "the amounts match"
    echo 1 > /logs/verifier/reward.txt
else
    echo 0 > /logs/verifier/reward.txt
fi
