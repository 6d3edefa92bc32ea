// The grid of scenarios by checks, and its filters.

const SEVERAL_AGENTS = rows.some((row) => row.agent !== rows[0].agent);
const FIRST_ROWS = 80;
const CONTROLS = { search: byId("search"), outcome: byId("outcome"), skill: byId("skill"), category: byId("category"), by: byId("agent") };
const grid = byId("grid");
const expanded = new Set(rows.length <= 2 ? rows.map(keyOf) : []);
let applied = null; // the filters that the grid shows, or is searching for
let matching = new Map(); // each row that they let through, with where a search found it
let mostRows = FIRST_ROWS;

const OUTCOMES = {
  fail: (row) => trialsOf(row, "skilled").some((trial) => trial.status === "fail"),
  pass: (row) => armsOf(row).includes("skilled") && trialsOf(row, "skilled").every((trial) => trial.status === "pass"),
  error: (row) => row.trials.some((trial) => trial.status === "error" || trial.checks.some((check) => check?.[0] === "error")),
  open: (row) => row.trials.some((trial) => trial.status === PARTLY_GRADED),
};

function passes(row, { diagnosis, outcome, skill, category, by }) {
  return (
    (!diagnosis || diagnosis.split(",").includes(row.diagnosis?.kind)) &&
    (!outcome || (Object.hasOwn(OUTCOMES, outcome) && OUTCOMES[outcome](row))) &&
    (!skill || row.skills.includes(skill)) &&
    (!category || row.category === category) &&
    (!by || row.agent === by)
  );
}

/** A filter that this report has no choice for is shown all the same, as it is applied. */
function showFilters(filters) {
  for (const [key, control] of Object.entries(CONTROLS)) {
    const value = filters[key] ?? "";
    if (control.options && ![...control.options].some((option) => option.value === value)) control.append(make("option", { value }, value));
    if (control.value !== value) control.value = value;
    if (value) control.hidden = false;
  }
  const kinds = filters.diagnosis?.split(",") ?? [];
  for (const kind of kinds.filter((one) => ![...byId("diagnoses").children].some((chip) => chip.dataset.kind === one))) {
    byId("diagnoses").append(make("button.chip", { "data-kind": kind }, `${kind.replaceAll("_", " ")} `, make("b", {}, "0")));
  }
  for (const chip of byId("diagnoses").children) chip.setAttribute("aria-pressed", kinds.includes(chip.dataset.kind));
  byId("clear").hidden = !FILTER_KEYS.some((key) => filters[key]);
}

async function followFilters(isStale) {
  const filters = address();
  showFilters(filters);
  if (applied && FILTER_KEYS.every((key) => filters[key] === applied[key]) && !isStale) return;
  applied = filters;
  if (!isStale) mostRows = FIRST_ROWS;
  const search = searchFor(filters.search);
  const found = new Map();
  if (search) byId("shown").textContent = "Searching…";
  for (const row of rows.filter((one) => passes(one, filters))) {
    if (!search || search.matches([row.id, row.query, ...row.checks.map((check) => check.text)].join("\n"))) {
      found.set(row, []);
      continue;
    }
    const unread = (error) => tell(byId("notice"), `Not every transcript was searched. ${error.message}`);
    const hits = (await Promise.all(row.trials.map((trial) => hitIn(trial, search).catch(unread)))).filter(Boolean);
    if (applied !== filters) return;
    if (hits.length) found.set(row, hits);
  }
  matching = found;
  keepingFocus(drawGrid, byId("search"));
}

/** Only the first rows are drawn until the reader asks, so a large run opens and filters as quickly as a small one. */
function drawGrid() {
  const all = plural(rows.length, SEVERAL_AGENTS ? "result" : "scenario");
  byId("shown").textContent = matching.size < rows.length ? `${matching.size} of ${all}` : all;
  byId("expand").textContent = expanded.size === rows.length ? "Collapse all" : "Expand all";
  const shown = [...matching.keys()];
  const rest = shown.splice(mostRows);
  const drawRest = () => {
    mostRows = Infinity;
    grid.lastChild.replaceWith(...rest.map(rowOf));
    grid.children[shown.length].querySelector("button").focus();
  };
  const more = make("button.quiet", { onclick: drawRest }, `Show the other ${rest.length}`);
  grid.replaceChildren(...shown.map(rowOf));
  if (!shown.length || rest.length) grid.append(make("p.empty", {}, rest.length ? more : "No scenario matches these filters."));
}

const pillOf = (finding) => finding && make(`span.pill.${finding.kind}`, { title: finding.advice ?? "" }, finding.label);

function hitOf(row, hits) {
  const { trial, check, event, title, text } = hits[0];
  const { start, end } = searchFor(applied.search).spansIn(text)[0];
  const others = hits.length > 1 ? ` and ${hits.length - 1} more` : "";
  return make(
    "button.hit",
    { "data-name": `hit ${keyOf(row)}`, onclick: () => openProof(row, check, trial, event) },
    make("small", {}, `${ARMS[trial.arm].label}, trial ${trial.number}${others} · ${title}: `),
    text.slice(Math.max(0, start - 30), start),
    make("span.found", {}, text.slice(start, end)),
    text.slice(end, end + 120),
  );
}

function rowOf(row) {
  const key = keyOf(row);
  const hits = matching.get(row);
  const toggle = make(
    "button.toggle",
    { "data-name": `row ${key}`, onclick: () => setExpanded(!expanded.has(key)) },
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
    make("div.finding", {}, pillOf(row.change) || pillOf(row.diagnosis) || verdict),
    row.next && make("p.next", {}, row.next),
    hits.length > 0 && hitOf(row, hits),
  );
  const element = make("div.row", {}, head);
  function setExpanded(open) {
    expanded[open ? "add" : "delete"](key);
    toggle.setAttribute("aria-expanded", open);
    element.querySelector(".details")?.remove();
    if (open) element.append(detailsOf(row));
  }
  setExpanded(expanded.has(key));
  return element;
}

function countsOf(row, arm) {
  const count = (status) => trialsOf(row, arm).filter((trial) => trial.status === status).length;
  const [passed, failed, open, errors] = ["pass", "fail", PARTLY_GRADED, "error"].map(count);
  const rest = [open && `${open} ${PARTLY_GRADED}`, errors && plural(errors, "error")].filter(Boolean).join(", ");
  if (!passed && !failed) return make("span", {}, `${ARMS[arm].short}: ${rest}`);
  return make("span", {}, make("b", {}, `${passed}/${passed + failed + open} `), ARMS[arm].short, rest && `, ${rest}`);
}

function cellOf(row, number) {
  const check = row.checks[number];
  const label = [check.text, ...armsOf(row).map((arm) => `${ARMS[arm].label}: ${check[arm].counts}`)].join("\n");
  const name = `cell ${keyOf(row)} ${number}`;
  const decided = (arm) => trialsOf(row, arm).some((trial) => verdictOf(trial, number).person);
  return make(
    "button.cell",
    { tabindex: number ? -1 : 0, title: label, "aria-label": label, "data-name": name, onclick: () => openProof(row, number) },
    armsOf(row).map((arm) => make(`i.state.${check[arm].state}${decided(arm) ? ".person" : ""}`, {})),
  );
}

function detailsOf(row) {
  const arms = armsOf(row);
  const trials = (number, arm) =>
    make(
      "div.trials",
      {},
      trialsOf(row, arm).map((trial) => trialButton(trial, number, `trial ${trial.id} ${number}`, () => openProof(row, number, trial))),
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
  const titled = (check) => [check.text, make("small", {}, `${check.id}, ${check.tier}${check.skilledOnly ? ", skilled-only" : ""}`)];
  const headings = ["Check", ...arms.map((arm) => ARMS[arm].label), ""].map((heading) => make("th", { scope: "col" }, heading));
  return make(
    "div.details",
    {},
    row.diagnosis && make("p", {}, make("b", {}, `${row.diagnosis.label}: `), `${row.grounds}. `, row.next !== row.diagnosis.advice && row.diagnosis.advice),
    row.verdict && make("p", {}, row.verdict.text),
    make(
      "table",
      {},
      make("thead", {}, make("tr", {}, headings)),
      make("tbody", {}, row.checks.map((check, number) => line(number, titled(check), check.change ?? check.diagnosis)), line(WHOLE, "All checks")),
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
