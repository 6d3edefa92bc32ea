// The dialog that shows a verdict's proof: a pane for each arm, with one trial's verdicts and transcript.

const dialog = byId("proof");
const MOST_PANES = 3; // side by side
const TELLING = ["fail", "unverified", PARTLY_GRADED, "error", "pass"];
let view = null; // { row, check, chosen: a trial for each arm, front: the arm that a narrow screen shows, event }
let isClosing = false;

function mostTelling(row, arm, check) {
  const trials = trialsOf(row, arm);
  return TELLING.map((status) => trials.find((trial) => verdictOf(trial, check).status === status)).find(Boolean) ?? trials[0];
}

/** It names a trial of every arm, the one in front first. */
function addressOf({ row, check, chosen, front, event }) {
  const trials = new Set([chosen[front], ...Object.values(chosen)].map((trial) => trial.id));
  return { scenario: row.id, agent: row.agent, check: row.checks[check]?.link, trials: [...trials].join(), event };
}

function viewOf(row, check, trials, event) {
  const choice = (arm) => trials.find((trial) => trial.arm === arm) ?? mostTelling(row, arm, check);
  const chosen = Object.fromEntries(armsOf(row).map((arm) => [arm, choice(arm)]));
  return { row, check, chosen, front: trials[0]?.arm ?? armsOf(row)[0], event };
}

/** What an address names, and what of that this report lacks. Nothing else is ever shown in its place unsaid. */
function linkedView({ scenario, agent, check, trials, event }) {
  const row = rows.find((one) => one.id === scenario && (!agent || one.agent === agent));
  if (!row) return { missing: `The link is to ${scenario}${agent ? ` by ${agent}` : ""}, which is not in this report.` };
  const [, id, wording] = /^(.*?)(~\w{6})?$/s.exec(check ?? "");
  const tests = wording ? [(one) => one.link === check, (one) => one.link.endsWith(wording)] : [(one) => one.id === id];
  const number = tests.map((test) => row.checks.findIndex(test)).find((place) => place >= 0) ?? WHOLE;
  const linked = (trials ? trials.split(",") : []).map((wanted) => row.trials.find((trial) => trial.id === wanted));
  const missing = [
    check && number === WHOLE && `The link's check ${id} is gone, or has been reworded.`,
    linked.includes(undefined) && "A trial of the link is not in this report, so another is shown.",
  ];
  return { view: viewOf(row, number, linked.filter(Boolean), event), missing: missing.filter(Boolean).join(" ") };
}

/** Open a check of a row, on the given trial or else on the most telling ones. */
function openProof(row, check, trial, event) {
  go(addressOf(viewOf(row, check, trial ? [trial] : [], event)), "proof");
}

const changeProof = (changes) => amend(addressOf({ ...view, ...changes }));

function closeProof() {
  if (isClosing || !address().scenario) return;
  isClosing = true;
  if (history.state?.step === "proof") history.back();
  else amend(blank(PROOF_KEYS));
}

async function followProof(isStale) {
  const wanted = address();
  const { view: next, missing } = wanted.scenario ? linkedView(wanted) : {};
  const last = view;
  view = next;
  isClosing = false;
  const isOld = wanted.trial && "The link is from an older kind of report, and does not say which scenario it meant.";
  tell(byId("notice"), (!next && (missing || isOld)) || "");
  if (!next) return hideProof(last);
  let loaded;
  try {
    loaded = await Promise.all(Object.values(next.chosen).map(proofOf));
  } catch (error) {
    tell(byId(dialog.open ? "proof-notice" : "notice"), error.message);
    return dialog.open || byId("notice").focus();
  }
  if (view !== next) return;
  tell(byId("proof-notice"), missing);
  if (!dialog.open) {
    dialog.showModal();
    byId("proof-title").focus();
  }
  keepingFocus(() => drawProof(loaded, isStale), byId("proof-title"));
}

/** The focus goes back to what opened it, or else to the check in the grid. */
function hideProof(last) {
  if (!last) return;
  dialog.close();
  byId("panes").replaceChildren();
  if (document.activeElement !== document.body && !dialog.contains(document.activeElement)) return;
  const key = keyOf(last.row);
  (named(`cell ${key} ${last.check}`) ?? named(`row ${key}`) ?? byId("search")).focus();
}

function step(by) {
  const check = view.check + by;
  if (check >= WHOLE && check < view.row.checks.length) changeProof({ check, event: undefined });
}

/** A pane whose trial and check are the same is left as it is, so that it keeps its place. */
function drawProof(loaded, isStale) {
  const { row, check, chosen, front } = view;
  const arms = armsOf(row);
  const place = check !== WHOLE && `${row.checks[check].id}, check ${check + 1} of ${row.checks.length}`;
  byId("proof-place").textContent = [row.id, row.agent, place].filter(Boolean).join(" · ");
  byId("proof-title").textContent = check === WHOLE ? "All checks" : row.checks[check].text;
  byId("previous").setAttribute("aria-disabled", check === WHOLE);
  byId("next").setAttribute("aria-disabled", check === row.checks.length - 1);

  const tab = (arm) => {
    const { status } = verdictOf(chosen[arm], check);
    const attributes = { "aria-pressed": arm === front, "data-name": `tab ${arm}`, onclick: () => changeProof({ front: arm, event: undefined }) };
    return make("button", attributes, `${ARMS[arm].label}: `, make(`b.${classOf(status)}`, {}, wordFor(status)));
  };
  byId("tabs").replaceChildren(...(arms.length > 1 ? arms.map(tab) : []));
  dialog.classList.toggle("many", arms.length > MOST_PANES);

  const panes = byId("panes");
  const shown = arms.length > MOST_PANES ? [arms[0], front === arms[0] ? arms[1] : front] : arms;
  while (panes.children.length > shown.length) panes.lastChild.remove();
  const placings = [];
  for (const [number, arm] of shown.entries()) {
    const old = panes.children[number];
    const subject = `${chosen[arm].id} ${check}`;
    let pane = old;
    if (old?.subject !== subject || isStale) {
      pane = Object.assign(paneOf(arm, loaded[arms.indexOf(arm)]), { subject });
      const scrolled = old?.subject === subject && old.transcript.scrollTop;
      placings.push(scrolled === false ? pane.showFirst : () => (pane.transcript.scrollTop = scrolled));
      if (old) old.replaceWith(pane);
      else panes.append(pane);
    }
    pane.classList.toggle("front", arm === front);
  }
  for (const placing of placings) placing();
}

/** The check's quotes; or, if it did not pass and has none, the passage that comes nearest. */
function highlightsOf(trial, check, proof) {
  const { status, place } = verdictOf(trial, check);
  const verdict = proof.checks[place];
  if (verdict?.quotes.length) return verdict.quotes.map((quote) => ({ ...quote, kind: "quote" }));
  if (!verdict || verdict.fixed || status === "pass" || status === "error") return [];
  const nearest = nearestPassage(proof.events, view.row.checks[check].text, verdict.reason);
  return nearest ? [{ ...nearest, kind: "nearest", source: "nearest" }] : [];
}

function paneOf(arm, proof) {
  const { row, check, chosen, front } = view;
  const trial = chosen[arm];
  const checks = check === WHOLE ? [...row.checks.keys()] : [check];
  const byCheck = checks.map((one) => highlightsOf(trial, one, proof));
  const search = searchFor(address().search);
  const found = proof.events
    .filter((event) => search?.matches(event.text))
    .flatMap((event) => search.spansIn(event.text).map((span) => ({ ...span, event: event.number, kind: "found" })));
  const highlights = [...byCheck.flat(), ...found];
  const opening = proof.events.find(({ kind }) => kind === "user" || AGENTS_OWN.includes(kind));
  const asked = row.query && opening?.kind !== "user";
  const particulars = [`Trial ${trial.number}`, proof.particulars].filter(Boolean).join(" · ");
  const transcript = make(
    "div.transcript",
    { tabindex: 0, role: "region", "aria-label": `${ARMS[arm].label}: transcript`, "data-name": `transcript ${arm}` },
    make("small.particulars", {}, particulars),
    asked && eventOf({ kind: "user", title: "Query", text: row.query }, []),
    proof.problem && make("p.empty", {}, proof.problem),
    proof.events.map((event) => eventOf(event, highlights.filter((one) => one.event === event.number))),
  );
  const choices = trialsOf(row, arm).map((other) => {
    const choose = () => changeProof({ chosen: { ...view.chosen, [arm]: other }, front: arm, event: undefined });
    const button = trialButton(other, check, `choice ${other.id}`, choose);
    button.setAttribute("aria-pressed", other === trial);
    return button;
  });
  const pane = Object.assign(make(`section.pane.${arm}`, {}), { transcript, events: proof.events });
  pane.append(
    make(
      "header.pane-head",
      {},
      make("h3", {}, ARMS[arm].title),
      choices.length > 1 && make("div.trials", {}, choices),
      make("small.particulars", {}, particulars),
    ),
    make(
      "div.verdicts",
      {},
      check === WHOLE && proof.reason && make("p", {}, proof.reason),
      checks.map((one, place) => verdictCard(trial, one, proof, byCheck[place], pane)),
      proof.notes.map((note) => make("p", {}, make("small", {}, `Note: ${note}`))),
    ),
    transcript,
  );
  const event = arm === front ? view.event : undefined;
  const failing = byCheck.find((own, place) => own.length && verdictOf(trial, checks[place]).status !== "pass");
  const first = event ? found.find((one) => String(one.event) === event) : (failing ?? byCheck.flat())[0];
  pane.showFirst = () => reveal(transcript, first, event);
  return pane;
}

function verdictCard(trial, check, proof, highlights, pane) {
  const { status, place } = verdictOf(trial, check);
  const verdict = proof.checks[place] ?? { reason: "This trial did not get this check." };
  const quoted = (highlight) => {
    const content = [make("small", {}, highlight.source), make("span", {}, highlight.text)];
    if (highlight.event === undefined) return make("div.quote", {}, content);
    const onclick = () => reveal(pane.transcript, highlight);
    if (highlight.kind === "quote") return make("button.quote", { onclick }, content);
    return make("button.quote.guess", { title: "The line that shares most words with the check. It is no proof.", onclick }, content);
  };
  const title = view.check === WHOLE && make("b", {}, `${view.row.checks[check].text} `);
  const canOverrule = place !== undefined && !verdict.fixed && !proof.problem;
  return make(
    "div.verdict",
    {},
    canOverrule && overruleButton(view.row, trial, check, pane),
    make("p", {}, make(`span.pill.${status}`, {}, wordFor(status)), title, verdict.reason),
    highlights.map(quoted),
    make("small", {}, verdict.marks),
  );
}

byId("previous").addEventListener("click", () => step(-1));
byId("next").addEventListener("click", () => step(1));
byId("close").addEventListener("click", closeProof);
byId("copy-link").addEventListener("click", (event) => {
  copy(urlOf({ ...addressOf(view), search: view.event && address().search }), event.target);
});

dialog.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const isTaken = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || event.target.closest(".transcript, form");
  if (by && !isTaken) step(by);
});
dialog.addEventListener("mousedown", (event) => event.target === dialog && closeProof());
dialog.addEventListener("cancel", (event) => {
  event.preventDefault();
  closeProof();
});
dialog.addEventListener("close", () => view && !dialog.open && closeProof()); // a browser may refuse to be cancelled

// A click on a control clears the selection, so each pane remembers its last one.
document.addEventListener("selectionchange", () => {
  for (const pane of SETTINGS.served ? byId("panes").children : []) {
    const selected = selectionIn(pane.transcript, pane.events);
    if (!selected) continue;
    pane.selected = selected;
    for (const form of pane.querySelectorAll("form")) form.dispatchEvent(new Event("quote"));
  }
});
