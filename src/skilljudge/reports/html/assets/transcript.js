// A transcript's events, with spans highlighted and long ones folded. A highlight is { event, start, end, kind }.

const UNFOLDED = { message: 24000, user: 8000, file: 12000, tool_call: 4000, skill: 500 }; // characters
const USUALLY_UNFOLDED = 1200;
const CONTEXT = 240; // characters kept on each side of a highlight
const SHORTEST_FOLD = 200;
const HIGHLIGHT_TAGS = { quote: "mark", nearest: "span.nearest", found: "span.found" };

/** The start, the end and the wanted spans, each drawn out to whole lines where those are short. */
function unfolded(text, limit, wanted) {
  const spans = [[0, (limit * 2) / 3], [text.length - limit / 3, text.length], ...wanted];
  const edge = (place) => {
    const at = Math.max(0, Math.min(text.length, Math.round(place)));
    const lineEnd = text.slice(at, at + 100).indexOf("\n");
    if (at > 0 && lineEnd >= 0) return at + lineEnd + 1;
    return /[\udc00-\udfff]/.test(text.charAt(at)) ? at + 1 : at;
  };
  const kept = [];
  for (const [start, end] of spans.map((span) => span.map(edge)).sort((one, other) => one[0] - other[0])) {
    if (kept.length && start <= kept.at(-1)[1] + SHORTEST_FOLD) kept.at(-1)[1] = Math.max(end, kept.at(-1)[1]);
    else kept.push([start, end]);
  }
  return kept;
}

/** Appends spans of the text, cut at each highlight's ends. */
function writerOf(text, highlights) {
  return (parent, start, end) => {
    const own = highlights.filter((one) => one.start < end && one.end > start);
    const ends = own.flatMap((one) => [one.start, one.end]).filter((place) => start < place && place < end);
    const cuts = [...new Set([start, ...ends, end])].sort((one, other) => one - other);
    for (const [number, right] of cuts.slice(1).entries()) {
      const left = cuts[number];
      let node = text.slice(left, right);
      for (const [kind, tag] of Object.entries(HIGHLIGHT_TAGS)) {
        const covering = own.filter((one) => one.kind === kind && one.start <= left && left < one.end);
        if (covering.length) node = Object.assign(make(tag, {}, node), { highlights: covering });
      }
      parent.append(node);
    }
  };
}

function eventOf({ number, kind, title, text, unseen, picture, note }, highlights) {
  const body = make("div.text", {});
  const heading = make(
    "header",
    {},
    title,
    unseen && make("span.unseen", {}, "not seen by the judge"),
    number !== undefined && make("span.number", {}, `event ${number}`),
  );
  const article = make(`article.event.${kind}`, { tabindex: -1, "data-event": number ?? "" }, heading, body);
  if (note) heading.after(make("small.note", {}, note));
  if (picture) body.after(make("img", { ...picture, alt: title }));
  const write = writerOf(text, highlights);
  const wanted = highlights.map(({ start, end }) => [start - CONTEXT, end + CONTEXT]);

  function fold(start, end) {
    const lines = text.slice(start, end).split("\n").length - 1;
    const label = `Show ${lines > 1 ? plural(lines, "more line") : plural(end - start, "more character")}`;
    const open = () => {
      wanted.push([start, end]);
      const transcript = article.parentElement;
      const scrolled = transcript.scrollTop;
      keepingFocus(draw, article);
      transcript.scrollTop = scrolled;
    };
    return make("button.gap", { "aria-label": label, onclick: open });
  }

  function draw() {
    const pieces = text ? unfolded(text, UNFOLDED[kind] ?? USUALLY_UNFOLDED, wanted) : [];
    body.replaceChildren();
    for (const [place, [start, end]] of pieces.entries()) {
      if (place) body.append(fold(pieces[place - 1][1], start));
      const isLaidOut = kind === "message" && pieces.length === 1;
      const piece = body.appendChild(make(isLaidOut ? "div.piece.markdown" : "div.piece", { "data-start": start }));
      if (isLaidOut) markdown(piece, text, write);
      else write(piece, start, end);
    }
  }
  draw();
  return article;
}

/** Scroll to a highlight, or else to an event, or else to the agent's last message. */
function reveal(transcript, highlight, event = highlight?.event) {
  const drawn = [...transcript.querySelectorAll("mark, .nearest, .found")];
  for (const element of drawn) element.classList.toggle("current", element.highlights.includes(highlight));
  const visible = drawn.find((element) => element.highlights.includes(highlight) && element.getClientRects().length);
  const target = visible ?? transcript.querySelector(`[data-event="${Number(event)}"]`) ?? [...transcript.querySelectorAll(".message")].at(-1);
  if (!target) return;
  const below = target.getBoundingClientRect().top - transcript.getBoundingClientRect().top;
  const isText = visible && !visible.closest(".event").querySelector("img");
  transcript.scrollTop += below - (isText ? transcript.clientHeight / 3 : 40);
}

/** What is selected of the first event that the selection touches. The server counts characters, not UTF-16 units. */
function selectionIn(transcript, events) {
  const selection = getSelection();
  if (selection.isCollapsed || !transcript.contains(selection.getRangeAt(0).startContainer)) return null;
  const range = selection.getRangeAt(0);
  const pieces = [...transcript.querySelectorAll(".piece")].filter((piece) => range.intersectsNode(piece));
  const article = pieces[0]?.closest(".event");
  const event = events.find(({ number }) => String(number) === article?.dataset.event);
  if (!event) return null;
  const placeOf = (piece, node, offset, outside) => {
    const before = new Range();
    before.selectNodeContents(piece);
    if (piece.contains(node)) before.setEnd(node, offset);
    else if (outside === "start") before.collapse(true);
    return Number(piece.dataset.start) + before.toString().length;
  };
  const from = placeOf(pieces[0], range.startContainer, range.startOffset, "start");
  const to = placeOf(pieces.findLast((piece) => article.contains(piece)), range.endContainer, range.endOffset, "end");
  const raw = event.text.slice(from, to);
  const text = raw.trim();
  const start = [...event.text.slice(0, to - raw.trimStart().length)].length;
  return text ? { event: event.number, start, end: start + [...text].length, text } : null;
}
