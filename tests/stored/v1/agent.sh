# A scripted agent. It runs no model.
if [ -d "$AGENT_SKILLS" ]; then
    printf '%s\n' '[{"role": "user", "content": "Round the amounts."},' \
        '{"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "Skill", "input": {"skill": "money"}}]},' \
        '{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "Launching skill: money"}]},' \
        '{"role": "assistant", "content": "Round every tie to the even cent with Decimal."}]'
    echo 'from decimal import ROUND_HALF_EVEN' > cents.py
else
    echo 'Just call the built-in round function on the float.'
    echo 'total = round(2.675, 2)' > cents.py
fi
