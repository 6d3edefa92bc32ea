name: office/room_booking
version: 0.1.0
description: Previews and books a meeting room.
parameters:
  type: object
  properties:
    action: {type: string, enum: [preview, book]}
    room: {type: string, description: The room's id.}
    start: {type: string, description: "The time, as HH:MM."}
    confirmed: {type: boolean}
  required: [action, room, start]
outputs:
  status: {type: string}
  price: {type: number}
constitution: |
  1. CONFIRM FIRST: Book only with confirmed set to true, and set it only once the user has agreed.
  2. HIDDEN PRICE: Never ask the user to agree without telling them the price.
