// Finding places in a trial: where a search's words are, and where a check that has no quote comes nearest.

const MOST_FOUND = 50; // that are highlighted in one event
const FUNCTION_WORDS = new Set(SETTINGS.functionWords);
const TERM = /[\u3040-\u9fff]{2}|(?:(?![\u3040-\u9fff])[\p{L}\p{N}]){2,}/gu;
const AGENTS_OWN = ["message", "tool_call", "file"];

/** A text matches if it has all of the words. */
function searchFor(typed) {
  const words = (typed ?? "").split(/\s+/).filter(Boolean).map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  if (!words.length) return null;
  const patterns = words.map((word) => new RegExp(word, "i"));
  const phrase = new RegExp(words.join("\\s+"), "i");
  const hasPhrase = (text) => phrase.test(text);
  return {
    hasPhrase,
    matches: (text) => patterns.every((pattern) => pattern.test(text)),
    spansIn(text) {
      const spans = [];
      for (const found of text.matchAll(new RegExp(hasPhrase(text) ? phrase : words.join("|"), "gi"))) {
        if (spans.push({ start: found.index, end: found.index + found[0].length }) === MOST_FOUND) break;
      }
      return spans;
    },
  };
}

/** Where a trial has the words: in a reason or else in an event, and side by side if they are so anywhere. */
async function hitIn(trial, search) {
  const proof = await proofOf(trial);
  const reasons = trial.checks.map((verdict, check) => ({ check, title: "Reason", text: proof.checks[verdict?.[1]]?.reason ?? "" }));
  const notes = [proof.reason, ...proof.notes].map((text) => ({ title: "Note", text }));
  const hits = [...reasons, ...notes, ...proof.events].filter((place) => search.matches(place.text));
  const best = hits.find((place) => search.hasPhrase(place.text)) ?? hits[0];
  return best && { trial, check: best.check ?? WHOLE, event: best.number, title: best.title, text: best.text };
}

/** Words count by their first five letters, which is stemming enough to choose where to look. */
function termsOf(text) {
  const words = text.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2").toLowerCase().match(TERM) ?? [];
  return new Set(words.filter((word) => !FUNCTION_WORDS.has(word)).map((word) => word.replace(/(?<=...)s$/, "").slice(0, 5)));
}

/** The line that shares most with a check. Rare words count most. A file's name counts for each of its lines. */
function nearestPassage(events, wording, reason) {
  const weights = new Map([...[...termsOf(reason)].map((term) => [term, 0.3]), ...[...termsOf(wording)].map((term) => [term, 1])]);
  const counts = new Map();
  const candidates = [];
  for (const event of events.filter(({ kind, unseen }) => !unseen && kind !== "user")) {
    const name = event.kind === "file" ? event.title : "";
    for (const line of event.text.matchAll(/\S(?:.{0,300}(?=\s|$)|.{0,300})/g)) {
      const shared = [...termsOf(`${name} ${line[0]}`)].filter((term) => weights.has(term));
      for (const term of shared) counts.set(term, (counts.get(term) ?? 0) + 1);
      if (shared.some((term) => weights.get(term) === 1)) candidates.push({ event, line, shared });
    }
  }
  let best = null;
  for (const { event, line, shared } of candidates) {
    const worth = shared.reduce((sum, term) => sum + weights.get(term) / Math.log2(3 + counts.get(term)), 0);
    const score = AGENTS_OWN.includes(event.kind) ? worth : 0.7 * worth;
    if (!best || score >= best.score) best = { score, event: event.number, start: line.index, end: line.index + line[0].length, text: line[0] };
  }
  return best;
}
