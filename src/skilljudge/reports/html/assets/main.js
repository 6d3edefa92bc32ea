// Wiring, and the first drawing.

const CHOICES = { skill: (row) => row.skills, category: (row) => row.category, by: (row) => row.agent };
for (const [key, valuesOf] of Object.entries(CHOICES)) {
  const values = [...new Set(rows.flatMap(valuesOf))].sort();
  CONTROLS[key].append(...values.map((value) => make("option", { value }, value)));
  CONTROLS[key].hidden = values.length < 2;
}
// Categories that only repeat the ids or the skills are no further help.
if (rows.every((row) => row.category === row.id || row.skills.includes(row.category))) CONTROLS.category.hidden = true;

for (const [key, control] of Object.entries(CONTROLS)) {
  control.addEventListener("input", () => {
    const isStillTyping = key === "search" && history.state?.step === "search";
    (isStillTyping ? amend : go)({ [key]: control.value }, key);
  });
}

byId("clear").addEventListener("click", () => {
  byId("expand").focus();
  go(blank(FILTER_KEYS), "clear");
});

byId("expand").addEventListener("click", () => {
  if (expanded.size === rows.length) expanded.clear();
  else for (const row of rows) expanded.add(keyOf(row));
  drawGrid();
});

function jumpTo(section) {
  section.tabIndex = -1;
  section.scrollIntoView();
  section.focus({ preventScroll: true });
}

// These controls are replaced when a verdict is overruled. A link is followed here so that the filters stay.
document.addEventListener("click", (event) => {
  const control = event.target.closest("[data-kind], [data-skill], a[href^='#']");
  if (!control || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const { kind, skill } = control.dataset;
  if (kind) {
    const kinds = new Set(address().diagnosis?.split(","));
    if (!kinds.delete(kind)) kinds.add(kind);
    go({ diagnosis: [...kinds].join() }, "diagnosis");
  } else if (skill) {
    go({ ...blank(FILTER_KEYS), skill }, "skill");
    jumpTo(byId("scenarios"));
  } else if (control.hash.includes("=")) go({ ...blank(PROOF_KEYS), ...parsed(control.hash) }, "proof");
  else jumpTo(byId(control.hash.slice(1)));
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

addEventListener("popstate", () => follow());
follow();
