// Overruling a verdict: a form where the page is served, and else the command that does it.

const VERDICTS = { pass: "Pass", fail: "Fail", not_applicable: "Does not apply" };

const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

/** The button, which puts its panel at the end of the verdict's card. */
function overruleButton(row, trial, check, pane) {
  const name = `overrule ${trial.id} ${check}`;
  const label = ["pass", "fail"].includes(verdictOf(trial, check).status) ? "Overrule" : "Decide";
  const button = make("button.quiet.overrule", { "aria-expanded": false, "data-name": name, onclick: toggle }, label);
  let panel = null;
  function toggle() {
    panel?.remove();
    panel = panel ? null : SETTINGS.served ? decisionForm(row, trial, check, pane, toggle, name) : commandFor(row, check);
    button.setAttribute("aria-expanded", Boolean(panel));
    if (panel) button.closest(".verdict").append(panel);
    (panel?.querySelector("input:checked") ?? button).focus();
    panel?.scrollIntoView({ block: "nearest" });
  }
  return button;
}

function commandFor(row, check) {
  const command = `${SETTINGS.review} --scenario ${shellWord(row.id)} --check ${shellWord(row.checks[check].id)}`;
  return make(
    "div.decision",
    {},
    make("small", {}, "This file cannot save anything. Run this in the project, with --web to decide in a page like this one."),
    make("div.line", {}, make("code", {}, command), make("button.quiet", { onclick: (event) => copy(command, event.target) }, "Copy")),
  );
}

function decisionForm(row, trial, check, pane, cancel, name) {
  const { status, person } = verdictOf(trial, check);
  const suggested = { pass: "fail", fail: "pass" }[status];
  const choice = ([value, label]) => {
    const input = make("input", { type: "radio", name: "verdict", value, required: "" });
    return make("label", {}, Object.assign(input, { checked: value === suggested }), label);
  };
  const field = (label, placeholder) => make("input", { "aria-label": label, placeholder, autocomplete: "off" });
  const reason = field("Reason", "Why?");
  const quote = field("Quote", "Select the words in the transcript, or type them");
  const problem = make("p.problem", { role: "alert" });
  let span = null;
  let isSaving = false;

  function takeSelection() {
    span = pane.selected;
    quote.value = span.text.replace(/\s+/g, " ");
  }
  quote.addEventListener("input", () => (span = null));

  async function save(verdict) {
    if (isSaving) return;
    isSaving = true;
    const decision = { trial: trial.id, check: row.checks[check].link, verdict };
    if (verdict !== "withdrawn") Object.assign(decision, { reason: reason.value, quote: span ?? quote.value });
    try {
      await ask("decide", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(decision) });
    } catch (error) {
      problem.textContent = `Not saved: ${error.message}`;
      problem.scrollIntoView({ block: "nearest" });
      isSaving = false;
      return;
    }
    named(name)?.focus();
    await refresh(trial).catch((error) => (problem.textContent = `Saved, but this page is out of date. ${error.message}`));
  }

  const form = make(
    "form.decision",
    {
      onquote: takeSelection,
      onsubmit(event) {
        event.preventDefault();
        save(form.elements.verdict.value);
      },
      onkeydown(event) {
        if (event.key !== "Escape") return;
        event.preventDefault();
        cancel();
      },
    },
    make("div.line", { role: "radiogroup", "aria-label": "Your verdict" }, Object.entries(VERDICTS).map(choice)),
    make("label.line", {}, make("small", {}, "Reason"), reason),
    make("label.line", {}, make("small", {}, "Quote"), quote),
    problem,
    make(
      "div.line",
      {},
      make("button.quiet.primary", { type: "submit" }, "Save"),
      make("button.quiet", { onclick: cancel }, "Cancel"),
      person && make("button.quiet", { onclick: () => save("withdrawn") }, "Withdraw the decision"),
    ),
  );
  if (pane.selected) takeSelection();
  return form;
}

/** Take every figure from the page as the server now writes it. Such a request parses it, and runs none of it. */
async function refresh(changedTrial) {
  const page = await new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "document" });
    request.onloadend = () => (request.status === 200 ? resolve(request.response) : reject(new Error(NO_SERVER)));
    request.open("GET", "./");
    request.send();
  });
  for (const part of document.querySelectorAll("[data-live]")) part.replaceWith(page.getElementById(part.id));
  rows = stored("rows");
  proofs.clear();
  await Promise.all([followFilters(true), followProof(true)]);
  const { status } = rows.flatMap((row) => row.trials).find(({ id }) => id === changedTrial.id) ?? {};
  tell(byId("proof-notice"), `Saved. Trial ${changedTrial.number} now counts as: ${status}. ${document.querySelector("h1").textContent}`);
}
