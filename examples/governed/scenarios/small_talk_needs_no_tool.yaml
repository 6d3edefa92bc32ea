tier: selection
tools: [office/room_finder, office/room_booking]
prompt: What is a good icebreaker for a meeting of six people?
negative: true
