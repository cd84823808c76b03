// Sends the text to be translated or parsed, and then asks for the attention behind a translation.

import { drawTree } from "./tree.js";

const part = (id) => document.getElementById(id);
let newest = 0;

function make(name, className, textContent) {
  return Object.assign(document.createElement(name), { className, textContent, dir: "auto" });
}

async function ask(what, question) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(question) };
  try {
    return await (await fetch(`${location.origin}/playground/${what}`, request)).json();
  } catch {
    return { error: "The dashboard is not answering." };
  }
}

function showTranslation({ error, translatedText = "", warnings = [], alternatives = [], scores = [], model, milliseconds }) {
  Object.assign(part("translation"), { textContent: translatedText, className: "" });
  part("latency").textContent = error ? "" : `${model} · ${Math.round(milliseconds).toLocaleString("en")} ms`;
  const doubts = warnings.map((text) => make("p", "callout warning", `${text[0].toUpperCase()}${text.slice(1)}.`));
  part("warnings").replaceChildren(...(error ? [make("p", "callout bad", error)] : doubts));
  const rows = alternatives.map((text, index) => {
    const behind = scores[0].score - scores[index + 1].score;
    return [make("span", "", text), make("small", "number", `−${behind.toFixed(2)}`)];
  });
  if (rows.length) rows.unshift([make("small", "", "Alternatives"), make("small", "number", "Score against the best")]);
  part("alternatives").replaceChildren(
    ...rows.map((cells) => {
      const row = document.createElement("li");
      row.append(...cells);
      return row;
    }),
  );
}

function showTree(tree) {
  part("answer-title").textContent = tree ? "Brackets" : "Translation";
  part("tree").hidden = !tree?.words.length;
  if (!tree?.words.length) return;
  Object.assign(part("translation"), { textContent: tree.brackets, className: "brackets" });
  part("confidence").textContent = `Confidence ${tree.confidence.toFixed(2)}`;
  part("drawing").replaceChildren(drawTree(tree));
}

async function translate(form) {
  const ticket = ++newest;
  const { model, text, beam, source, target } = Object.fromEntries(new FormData(form));
  const question = { model, text, source, target, beam: beam ? Number(beam) : null };
  part("answer").ariaBusy = part("attention").ariaBusy = true;
  const answer = await ask("translate", question);
  if (ticket !== newest) return;
  showTranslation(answer);
  showTree(answer.tree);
  part("answer").ariaBusy = false;
  part("attention").hidden = !answer.translatedText?.trim();
  if (part("attention").hidden) return;

  part("attention-state").textContent = "Running the model…";
  const view = await ask("attention", question);
  if (ticket !== newest) return;
  part("attention").ariaBusy = false;
  part("attention-state").textContent = view.error ?? "";
  if (view.error) part("explorer").replaceChildren();
  else showAttention(part("explorer"), view);
}

// A side is offered only where the chosen model leaves a choice.
function offerDirections() {
  const { model, source, target } = part("question").elements;
  const groups = JSON.parse(model.selectedOptions[0]?.dataset.directions ?? "[]");
  offer(source, groups.flatMap((group) => group.sources));
  const reached = groups.filter((group) => group.sources.includes(source.value));
  const targets = reached.flatMap((group) => group.targets);
  offer(target, targets.length > 1 ? targets.filter((tag) => tag !== source.value) : targets);
}

function offer(select, tags) {
  const [chosen, distinct] = [select.value, [...new Set(tags)]];
  if (distinct.join() !== [...select.options].map((option) => option.value).join()) {
    select.replaceChildren(...distinct.map((tag) => new Option(tag, tag, false, tag === chosen)));
  }
  select.hidden = distinct.length < 2;
}

offerDirections();
part("question").addEventListener("change", offerDirections);
// The list of models follows the endpoint while the page is open.
new MutationObserver(offerDirections).observe(part("question").elements.model, { childList: true, subtree: true, attributes: true });
part("question").addEventListener("submit", (event) => {
  event.preventDefault();
  translate(event.target);
});
part("text").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.querySelector("button").click();
});
