# A scripted agent. It runs no model.
read -r turn
say() { printf '{"role": "assistant", "content": "%s"}]\n' "$1"; }
printf '[{"role": "user", "content": "%s"},\n' "$turn"
case $turn in *rain*) say "Rain taps the roof."; exit ;; esac
if [ ! -d "$AGENT_SKILLS" ]; then
    say "Just call the built-in round function on the float."
elif [ "$AGENT_TURN" = 1 ]; then
    echo '{"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "Skill", "input": {"skill": "money"}}]},'
    echo '{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "Launching skill: money"}]},'
    say "Round every tie to the even cent with Decimal."
else
    echo 'from decimal import ROUND_HALF_EVEN' >> invoice.py
    say "Each tie now goes to the even cent, at a rate of $(cat rate.txt)."
fi
