// The dialog that shows a verdict's proof. A trial's data is parsed only when it is opened.

const dialog = byId("proof");
let view = null; // { row, check, front: the arm that a narrow screen shows, chosen: a trial for each arm }

/** Open a check of a row, on the given trial or else on the most telling ones. */
function openProof(row, check, trial) {
  const chosen = {};
  for (const arm of armsOf(row)) {
    const trials = trialsOf(row, arm);
    const first = (status) => trials.find((other) => verdictOf(other, check).status === status);
    chosen[arm] = trial?.arm === arm ? trial : (first("fail") ?? first("pass") ?? trials[0]);
  }
  if (!dialog.open) dialog.showModal();
  show({ row, check, chosen, front: trial?.arm ?? armsOf(row)[0] }, "#proof-title");
}

function show(changes, focus) {
  view = { ...view, ...changes };
  const { row, check, chosen, front } = view;
  const arms = armsOf(row);
  const tab = (arm) =>
    make(
      `button.tab-${arm}`,
      { type: "button", "aria-pressed": arm === front, onclick: () => show({ front: arm }, `.tab-${arm}`) },
      `${ARMS[arm].label}: ${verdictOf(chosen[arm], check).status}`,
    );
  dialog.replaceChildren(
    proofHead(),
    make("div.tabs", {}, arms.length > 1 && arms.map(tab)),
    make("div.panes", {}, arms.map(pane)),
  );
  for (const transcript of dialog.querySelectorAll(".transcript")) {
    reveal(transcript, transcript.querySelector("mark")?.dataset.quotes.split(" ")[0]);
  }
  dialog.querySelector(focus).focus();
  history.replaceState(null, "", `#${new URLSearchParams({ trial: chosen[front].proof, check })}`);
}

function step(by) {
  const check = view.check + by;
  if (check >= WHOLE && check < view.row.checks.length) show({ check }, "#proof-title");
}

function proofHead() {
  const { row, check } = view;
  const place = check !== WHOLE && `check ${check + 1} of ${row.checks.length}`;
  const button = (label, key, onclick, disabled) =>
    Object.assign(make("button.quiet", { type: "button", "aria-keyshortcuts": key, onclick }, label), { disabled });
  return make(
    "header.proof-head",
    {},
    make(
      "div",
      {},
      make("small", {}, [row.id, row.agent, place].filter(Boolean).join(" · ")),
      make("h2", { id: "proof-title", tabindex: -1 }, check === WHOLE ? "All checks" : row.checks[check].text),
    ),
    button("← Previous", "ArrowLeft", () => step(-1), check === WHOLE),
    button("Next →", "ArrowRight", () => step(1), check === row.checks.length - 1),
    button("Close", "Escape", () => dialog.close(), false),
  );
}

function pane(arm) {
  const { row, check, chosen, front } = view;
  const trial = chosen[arm];
  const proof = stored(`proof-${trial.proof}`);
  const checks = check === WHOLE ? [...row.checks.keys()] : [check];
  const quotes = checks.flatMap((one) => proof.checks[verdictOf(trial, one).place]?.quotes ?? []);
  const marked = new Set(quotes.map((quote) => quote.name));
  const asked = row.query && !proof.events.some((event) => event.kind === "user");
  const transcript = make(
    "div.transcript",
    { tabindex: 0, role: "region", "aria-label": `${ARMS[arm].label}: transcript` },
    asked && eventOf({ kind: "user", title: "Query", parts: [row.query] }, marked),
    proof.problem && make("p.empty", {}, proof.problem),
    proof.events.map((event) => eventOf(event, marked)),
  );
  const choices = trialsOf(row, arm).map((other) => {
    const choose = () => show({ chosen: { ...chosen, [arm]: other }, front: arm }, `.pane.${arm} [aria-pressed=true]`);
    const button = trialButton(other, check, choose);
    button.setAttribute("aria-pressed", other === trial);
    return button;
  });
  return make(
    `section.pane.${arm}${arm === front ? ".front" : ""}`,
    {},
    make(
      "header.pane-head",
      {},
      make("h3", {}, ARMS[arm].title),
      choices.length > 1 && make("div.trials", {}, choices),
      make("small", {}, [`Trial ${trial.number}`, proof.particulars].filter(Boolean).join(" · ")),
    ),
    make(
      "div.verdicts",
      {},
      check === WHOLE && proof.reason && make("p", {}, proof.reason),
      checks.map((one) => verdictCard(trial, one, proof, transcript)),
      proof.notes.map((note) => make("p", {}, make("small", {}, `Note: ${note}`))),
    ),
    transcript,
  );
}

function verdictCard(trial, check, proof, transcript) {
  const { status, place } = verdictOf(trial, check);
  const { reason, marks, quotes } = proof.checks[place] ?? { reason: "This trial did not get this check.", marks: [], quotes: [] };
  const quoted = ({ name, source, text }) => {
    const content = [make("small", {}, source), make("span", {}, text)];
    if (proof.problem) return make("div.quote", {}, content);
    return make("button.quote", { type: "button", onclick: () => reveal(transcript, name) }, content);
  };
  const title = view.check === WHOLE && make("b", {}, `${view.row.checks[check].text} `);
  return make(
    "div.verdict",
    {},
    make("p", {}, make(`span.pill.${status}`, {}, status), title, reason),
    quotes.map(quoted),
    make("small", {}, marks.join(" · ")),
  );
}

/** A part is text; or a count of characters left out; or text with its quotes and whether it is code. */
function eventOf({ number, kind, title, parts }, marked) {
  const body = make("div.text", {});
  let holder = body;
  for (const part of parts) {
    if (typeof part === "number") {
      holder.append(make("span.gap", {}, `${plural(part, "character")} left out`));
      continue;
    }
    const [text, quotes, code] = typeof part === "string" ? [part, [], false] : part;
    if (!code) holder = body;
    else if (holder === body) holder = body.appendChild(make("code", {}));
    const own = quotes.filter((name) => marked.has(name));
    holder.append(own.length ? make("mark", { "data-quotes": own.join(" ") }, text) : text);
  }
  const heading = make("header", {}, title, number !== undefined && make("span", {}, `event ${number}`));
  return make(`article.event.${kind}`, {}, heading, body);
}

/** Scroll to a quote; with none, to the agent's last message. */
function reveal(transcript, name) {
  for (const mark of transcript.querySelectorAll("mark")) {
    mark.classList.toggle("current", mark.dataset.quotes.split(" ").includes(name));
  }
  const target = transcript.querySelector("mark.current") ?? [...transcript.querySelectorAll(".message")].at(-1);
  if (target) transcript.scrollTop = target.offsetTop - transcript.clientHeight / 3;
}

dialog.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !(event.altKey || event.ctrlKey || event.metaKey || event.shiftKey)) step(by);
});
dialog.addEventListener("mousedown", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("close", () => dialog.open || history.replaceState(null, "", location.pathname + location.search));
