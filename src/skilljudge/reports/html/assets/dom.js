// Text reaches the page only as text nodes. The security policy forbids every way of parsing it as markup.

const WHOLE = -1; // in place of a check's number: the whole trial

const byId = (id) => document.getElementById(id);
const stored = (id) => JSON.parse(byId(id).textContent);
const ARMS = stored("arms"); // by key: a name that the user chose is only ever shown
const plural = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** `make("b.big", {title: "…", onclick}, "text", child)`. Children that are empty or false are left out. */
function make(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

const trialsOf = (row, arm) => row.trials.filter((trial) => trial.arm === arm);
const armsOf = (row) => Object.keys(ARMS).filter((arm) => trialsOf(row, arm).length);

const PARTLY_GRADED = "partly graded";
const classOf = (status) => (status === PARTLY_GRADED ? "unverified" : status);

function verdictOf(trial, check) {
  if (check === WHOLE) return { status: trial.status };
  const [status, place, person] = trial.checks[check] ?? ["skipped"];
  return { status, place, person };
}

function trialButton(trial, check, onclick) {
  const { status, person } = verdictOf(trial, check);
  const label = `${ARMS[trial.arm].label}, trial ${trial.number}: ${status}${person ? ", decided by a person" : ""}`;
  const state = make(`i.state.${classOf(status)}${person ? ".person" : ""}`, {});
  return make("button", { type: "button", title: label, "aria-label": label, onclick }, state);
}
