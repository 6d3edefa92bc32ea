// The grid of scenarios by checks, and its filters.

const ROWS = stored("rows");
const SEVERAL_AGENTS = ROWS.some((row) => row.agent !== ROWS[0].agent);
const FIRST_ROWS = 80;
const grid = byId("grid");
const expanded = new Set(ROWS.length <= 2 ? ROWS : []);
const kinds = new Set();

const OUTCOMES = {
  fail: (row) => trialsOf(row, "skilled").some((trial) => trial.status === "fail"),
  pass: (row) => armsOf(row).includes("skilled") && trialsOf(row, "skilled").every((trial) => trial.status === "pass"),
  error: (row) => row.trials.some((trial) => trial.status === "error" || trial.checks.some((check) => check?.[0] === "error")),
  open: (row) => row.trials.some((trial) => trial.status === PARTLY_GRADED),
};

function matches(row) {
  const wanted = (id) => byId(id).value;
  row.searched ??= [row.id, row.query, ...row.checks.map((check) => check.text)].join("\n").toLowerCase();
  return (
    (!kinds.size || kinds.has(row.diagnosis?.kind)) &&
    (!wanted("outcome") || OUTCOMES[wanted("outcome")](row)) &&
    ["category", "agent"].every((key) => !wanted(key) || wanted(key) === row[key]) &&
    wanted("search").toLowerCase().split(/\s+/).every((word) => row.searched.includes(word))
  );
}

/** Only the first rows are drawn until the reader asks, so a large run opens and filters as quickly as a small one. */
function drawGrid() {
  const rows = ROWS.filter(matches);
  const all = plural(ROWS.length, SEVERAL_AGENTS ? "result" : "scenario");
  byId("shown").textContent = rows.length < ROWS.length ? `${rows.length} of ${all}` : all;
  byId("expand").textContent = expanded.size === ROWS.length ? "Collapse all" : "Expand all";
  const rest = rows.splice(FIRST_ROWS);
  const drawRest = () => {
    grid.lastChild.replaceWith(...rest.map(rowOf));
    grid.children[FIRST_ROWS].querySelector("button").focus();
  };
  const more = make("button.quiet", { type: "button", onclick: drawRest }, `Show the other ${rest.length}`);
  grid.replaceChildren(...rows.map(rowOf));
  if (!rows.length || rest.length) grid.append(make("p.empty", {}, rest.length ? more : "No scenario matches these filters."));
}

const pillOf = (diagnosis) => diagnosis && make(`span.pill.${diagnosis.kind}`, { title: diagnosis.advice }, diagnosis.label);

function rowOf(row) {
  const toggle = make(
    "button.toggle",
    { type: "button", onclick: () => setExpanded(!expanded.has(row)) },
    make("b", {}, row.id),
    SEVERAL_AGENTS && make("small.by", {}, row.agent),
    make("small.query", {}, row.query.slice(0, 200)),
  );
  const verdict = row.verdict && make(`span.pill.${row.verdict.name}`, { title: row.verdict.text }, row.verdict.label);
  const head = make(
    "div.row-head",
    {},
    toggle,
    make("div.strip", {}, row.checks.map((_, check) => cellOf(row, check))),
    make("div.counts", {}, armsOf(row).map((arm) => countsOf(row, arm))),
    make("div.finding", {}, pillOf(row.diagnosis) || verdict),
  );
  const element = make("div.row", {}, head);
  function setExpanded(open) {
    expanded[open ? "add" : "delete"](row);
    toggle.setAttribute("aria-expanded", open);
    element.querySelector(".details")?.remove();
    if (open) element.append(detailsOf(row));
  }
  setExpanded(expanded.has(row));
  return element;
}

function countsOf(row, arm) {
  const count = (status) => trialsOf(row, arm).filter((trial) => trial.status === status).length;
  const [passed, failed, open, errors] = ["pass", "fail", PARTLY_GRADED, "error"].map(count);
  const rest = [ARMS[arm].short, open && `${open} ${PARTLY_GRADED}`, errors && plural(errors, "error")].filter(Boolean).join(", ");
  return make("span", {}, passed + failed > 0 && make("b", {}, `${passed}/${passed + failed + open} `), rest);
}

function cellOf(row, number) {
  const check = row.checks[number];
  const label = [check.text, ...armsOf(row).map((arm) => `${ARMS[arm].label}: ${check[arm].counts}`)].join("\n");
  const decided = (arm) => trialsOf(row, arm).some((trial) => verdictOf(trial, number).person);
  return make(
    "button.cell",
    { type: "button", tabindex: number ? -1 : 0, title: label, "aria-label": label, onclick: () => openProof(row, number) },
    armsOf(row).map((arm) => make(`i.state.${check[arm].state}${decided(arm) ? ".person" : ""}`, {})),
  );
}

function detailsOf(row) {
  const arms = armsOf(row);
  const trials = (number, arm) =>
    make(
      "div.trials",
      {},
      trialsOf(row, arm).map((trial) => trialButton(trial, number, () => openProof(row, number, trial))),
      number !== WHOLE && row.trials.length > 2 && make("small", {}, row.checks[number][arm].counts),
    );
  const line = (number, heading, diagnosis) =>
    make(
      "tr",
      {},
      make("th", { scope: "row" }, heading),
      arms.map((arm) => make("td", { "data-arm": ARMS[arm].label }, trials(number, arm))),
      make("td", {}, pillOf(diagnosis)),
    );
  const named = (check) => [check.text, make("small", {}, check.skilledOnly ? `${check.tier}, skilled-only` : check.tier)];
  const headings = ["Check", ...arms.map((arm) => ARMS[arm].label), ""].map((heading) => make("th", { scope: "col" }, heading));
  return make(
    "div.details",
    {},
    row.diagnosis && make("p", {}, make("b", {}, row.diagnosis.advice), ` (${row.grounds})`),
    row.verdict && make("p", {}, row.verdict.text),
    make(
      "table",
      {},
      make("thead", {}, make("tr", {}, headings)),
      make("tbody", {}, row.checks.map((check, number) => line(number, named(check), check.diagnosis)), line(WHOLE, "All checks")),
    ),
  );
}

grid.addEventListener("keydown", (event) => {
  const [down, across] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
  const head = event.target.closest(".row-head");
  if (down === undefined || !head || event.altKey || event.metaKey) return;
  event.preventDefault();
  const column = [...head.querySelectorAll("button")].indexOf(event.target) + across;
  const row = head.parentElement;
  const next = down > 0 ? row.nextElementSibling : down < 0 ? row.previousElementSibling : row;
  const buttons = next?.querySelectorAll(".row-head button") ?? [];
  buttons[Math.min(column, buttons.length - 1)]?.focus();
});
