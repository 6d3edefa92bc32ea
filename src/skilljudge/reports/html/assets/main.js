// Wiring, and the first drawing.

for (const key of ["category", "agent"]) {
  const values = [...new Set(ROWS.map((row) => row[key]))].sort();
  byId(key).append(...values.map((value) => make("option", { value }, value)));
  byId(key).hidden = values.length < 2 || (key === "category" && ROWS.every((row) => row.category === row.id));
}
for (const id of ["search", "outcome", "category", "agent"]) byId(id).addEventListener("input", drawGrid);

for (const chip of byId("diagnoses").children) {
  chip.addEventListener("click", () => {
    if (!kinds.delete(chip.dataset.kind)) kinds.add(chip.dataset.kind);
    chip.setAttribute("aria-pressed", kinds.has(chip.dataset.kind));
    drawGrid();
  });
}

byId("expand").addEventListener("click", () => {
  if (expanded.size === ROWS.length) expanded.clear();
  else for (const row of ROWS) expanded.add(row);
  drawGrid();
});

byId("theme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || dialog.open || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});

/** The address of an open proof can be shared. */
function openLinkedProof() {
  const linked = new URLSearchParams(location.hash.slice(1));
  const isLinked = (trial) => String(trial.proof) === linked.get("trial");
  const row = ROWS.find((one) => one.trials.some(isLinked));
  const check = Number(linked.get("check"));
  if (row) openProof(row, check in row.checks ? check : WHOLE, row.trials.find(isLinked));
}
addEventListener("hashchange", openLinkedProof);

drawGrid();
openLinkedProof();
