name: office/room_finder
version: 0.1.0
description: Lists the meeting rooms that have enough seats.
parameters:
  type: object
  properties:
    people: {type: integer, minimum: 1}
  required: [people]
outputs:
  rooms: {type: array}
constitution: |
  1. READ ONLY: Looking for a room reserves nothing.
