// Draws a constituency tree: words on one line, and each phrase above the middle of its children.

const SVG = "http://www.w3.org/2000/svg";
const LEVEL = 38;
const CHARACTER = 8.2;
const GAP = 16;
const MARGIN = 18;

function element(name, attributes, text = "") {
  const made = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.textContent = text;
  return made;
}

// Phrases come in the order in which they open. Returns every node after its children.
function nodesOf({ words, phrases }) {
  const root = { label: "TOP", end: words.length, children: [] };
  const [entered, finished] = [[root], []];
  let next = 0;
  words.forEach((label, index) => {
    for (; phrases[next]?.start === index; next++) {
      const phrase = { ...phrases[next], children: [] };
      entered.at(-1).children.push(phrase);
      entered.push(phrase);
    }
    const word = { label, children: [] };
    entered.at(-1).children.push(word);
    finished.push(word);
    while (entered.at(-1)?.end === index + 1) finished.push(entered.pop());
  });
  return finished;
}

export function drawTree(tree) {
  const nodes = nodesOf(tree);
  let right = MARGIN;
  for (const node of nodes) {
    const { children } = node;
    if (children.length) {
      node.x = (children[0].x + children.at(-1).x) / 2;
      node.height = 1 + children.reduce((most, child) => Math.max(most, child.height), 0);
    } else {
      const width = Math.max([...node.label].length, 4) * CHARACTER + GAP;
      Object.assign(node, { x: right + width / 2, height: 0 });
      right += width;
    }
  }
  const top = nodes.at(-1).height;
  const y = (node) => MARGIN + (top - node.height) * LEVEL;
  const size = { width: right + MARGIN, height: 2 * MARGIN + top * LEVEL };
  const figure = element("svg", { ...size, class: "tree", role: "img", "aria-label": tree.brackets });
  for (const node of nodes) {
    for (const child of node.children) {
      const path = `M${node.x} ${y(node) + 9}V${y(node) + LEVEL / 2}H${child.x}V${y(child) - 10}`;
      figure.append(element("path", { d: path }));
    }
    figure.append(element("text", { x: node.x, y: y(node), class: node.height ? "phrase" : "word" }, node.label));
  }
  return figure;
}
