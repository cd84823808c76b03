// Sends a text to be translated or parsed, and then asks for the attention behind a translation. Or sends a file.

import { drawTree } from "./tree.js";

const part = (id) => document.getElementById(id);
let newest = 0;

function make(name, className, textContent) {
  return Object.assign(document.createElement(name), { className, textContent, dir: "auto" });
}

function ask(what, question) {
  return post(what, "application/json", JSON.stringify(question));
}

async function post(what, type, body) {
  const request = { method: "POST", headers: { "Content-Type": type }, body };
  try {
    return await (await fetch(`${location.origin}/playground/${what}`, request)).json();
  } catch {
    return { error: "The dashboard is not answering." };
  }
}

function showTranslation({ error, translatedText = "", warnings = [], alternatives = [], scores = [], model, milliseconds, file }) {
  offerDownload(file);
  Object.assign(part("translation"), { textContent: translatedText, className: "" });
  part("latency").textContent = model ? `${model} · ${Math.round(milliseconds).toLocaleString("en")} ms` : "";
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

function offerDownload(file) {
  const link = part("download");
  URL.revokeObjectURL(link.href);
  link.hidden = !file;
  part("translation").hidden = Boolean(file);
  if (!file) return;
  const bytes = Uint8Array.from(atob(file.content), (character) => character.charCodeAt(0));
  // Of this type, it is saved even if it is opened in a tab.
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(link, { href, download: file.name, textContent: `Download ${file.name}` });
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

async function translateFile(file) {
  if (!file || part("choose-file").disabled) return;
  const ticket = ++newest;
  const { model, source, target } = Object.fromEntries(new FormData(part("question")));
  const query = new URLSearchParams(Object.entries({ model, source, target, name: file.name }).filter(([, value]) => value));
  showTranslation({});
  showTree();
  Object.assign(part("translation"), { textContent: `Translating ${file.name}…`, className: "quiet" });
  part("attention").hidden = part("answer").ariaBusy = true;
  const limit = Number(part("file").dataset.limit);
  const answer =
    file.size > limit
      ? { error: `${file.name} is over the limit of ${limit.toLocaleString("en")} bytes.` }
      : await post(`file?${query}`, "application/octet-stream", file);
  if (ticket !== newest) return;
  showTranslation(answer);
  part("answer").ariaBusy = false;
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
part("choose-file").addEventListener("click", () => part("file").click());
part("file").addEventListener("change", ({ target }) => {
  translateFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again, for another language
});
part("question").addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
part("question").addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  translateFile(event.dataTransfer.files[0]);
});
part("text").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.querySelector("button.primary").click();
});
