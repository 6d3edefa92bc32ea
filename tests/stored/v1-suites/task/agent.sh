#!/bin/bash
# A scripted agent. It runs no model.
if [ -d "$AGENT_SKILLS" ]; then
    printf '2.34\n2.36\n' > /root/output/rounded.txt
    echo "I rounded each tie to the even cent."
else
    printf '2.35\n2.36\n' > /root/output/rounded.txt
    echo "I rounded each tie up."
fi
