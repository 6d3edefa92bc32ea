// Text reaches the page only as text nodes. The security policy forbids every way of parsing it as markup.

const WHOLE = -1; // in place of a check's number: the whole trial

const byId = (id) => document.getElementById(id);
const stored = (id) => JSON.parse(byId(id).textContent);
const SETTINGS = stored("settings");
const ARMS = SETTINGS.arms; // by key: a name that the user chose is only ever shown
let rows = stored("rows");
const plural = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** `make("b.big", {title: "…", onclick}, "text", child)`. Children that are empty or false are left out. */
function make(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (tag === "button") element.type = "button";
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

const named = (name, within = document) => within.querySelector(`[data-name="${CSS.escape(name)}"]`);

/** Draw something again. If that removes what had the focus, its namesake gets it, or else the fallback. */
function keepingFocus(draw, fallback) {
  const focused = document.activeElement;
  draw();
  if (!focused.isConnected) (named(focused.dataset.name ?? "") ?? fallback).focus({ preventScroll: true });
}

function tell(notice, message) {
  notice.textContent = message;
  notice.hidden = !message;
}

async function copy(text, button) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    prompt("Copy this:", text);
    return;
  }
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

const proofs = new Map();

/** A trial's verdicts and transcript, which are read only when they are needed. */
function proofOf(trial) {
  if (!proofs.has(trial.id)) {
    const reading = readProof(trial.id);
    reading.catch(() => proofs.delete(trial.id));
    proofs.set(trial.id, reading);
  }
  return proofs.get(trial.id);
}

async function readProof(id) {
  if (SETTINGS.served) return (await ask(`proof/${id}`)).json();
  const proof = stored(`proof-${id}`);
  if (typeof proof !== "string") return proof;
  const bytes = atob(proof);
  const packed = new Uint8Array(bytes.length);
  for (let place = 0; place < bytes.length; place++) packed[place] = bytes.charCodeAt(place);
  return new Response(new Response(packed).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

const NO_SERVER = "The review has ended. Start `skilljudge review --web` again, and open the address that it prints.";

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => Promise.reject(new Error(NO_SERVER)));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const keyOf = (row) => JSON.stringify([row.id, row.agent]);
const trialsOf = (row, arm) => row.trials.filter((trial) => trial.arm === arm);
const armsOf = (row) => Object.keys(ARMS).filter((arm) => trialsOf(row, arm).length);

const PARTLY_GRADED = "partly graded";
const classOf = (status) => (status === PARTLY_GRADED ? "unverified" : status);
const wordFor = (status) => (status === "unverified" ? "open" : status);

function verdictOf(trial, check) {
  if (check === WHOLE) return { status: trial.status };
  const [status, place, person] = trial.checks[check] ?? ["skipped"];
  return { status, place, person };
}

function trialButton(trial, check, name, onclick) {
  const { status, person } = verdictOf(trial, check);
  const label = `${ARMS[trial.arm].label}, trial ${trial.number}: ${wordFor(status)}${person ? ", decided by a person" : ""}`;
  const state = make(`i.state.${classOf(status)}${person ? ".person" : ""}`, {});
  return make("button", { title: label, "aria-label": label, "data-name": name, onclick }, state);
}
