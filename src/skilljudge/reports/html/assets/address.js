// The address holds the filters and the open proof. Controls only change it, and the page then follows it.

const FILTER_KEYS = ["search", "diagnosis", "outcome", "skill", "category", "by"];
const PROOF_KEYS = ["scenario", "agent", "check", "trials", "event"];

const parsed = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));
const address = () => parsed(location.hash);
const blank = (keys) => Object.fromEntries(keys.map((key) => [key, ""]));

function urlOf(values) {
  const given = Object.entries(values).filter(([, value]) => value !== "" && value !== undefined);
  const hash = String(new URLSearchParams(given)).replace(/%(2F|2C|3A|7E)/g, decodeURIComponent);
  return location.href.split("#")[0] + (hash && `#${hash}`);
}

/** Add a step that Back undoes. `step` says what made it. */
function go(changes, step) {
  history.pushState({ step }, "", urlOf({ ...address(), ...changes }));
  return follow();
}

/** Change the present step. */
function amend(changes) {
  history.replaceState(history.state, "", urlOf({ ...address(), ...changes }));
  return follow();
}

function follow() {
  return Promise.all([followFilters(), followProof()]);
}
