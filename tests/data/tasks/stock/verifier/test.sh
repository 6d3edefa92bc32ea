#!/bin/bash
listed=0 counted=0
[ "$(cat reorder.txt)" = bolts ] && listed=1
[ "$(cat /srv/count.txt)" = 1 ] && counted=1
echo "{\"listed\": $listed, \"counted\": $counted}" | tee /logs/verifier/reward.json
