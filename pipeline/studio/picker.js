// One panel: a photo, its examples and, if it is editable, joints to drag. Its value is a card.
// Gradio runs this with `element`, `props`, `server` and `watch`.
const find = (selector) => element.querySelector(selector);
const svg = find("svg"), note = find(".note"), input = find("input"), labels = find(".labels");
const { bones, colours, names } = props.body;
// The share of the height, below the picture, that holds missing joints.
const TRAY = 0.09;
let card, dragged = null;

function add(parent, tag, attributes) {
  const node = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return parent.appendChild(node);
}

function drawSkeleton(parent, { joints, size: [width, height] }, unit, withTray) {
  const colour = (joint) => `rgb(${colours[joint]})`;
  for (const [start, end] of bones.filter((bone) => bone.every((joint) => joints[joint]))) {
    const [[x1, y1], [x2, y2]] = [joints[start], joints[end]];
    add(parent, "line", { x1, y1, x2, y2, stroke: colour(end), "stroke-width": unit });
  }
  const missing = joints.flatMap((point, joint) => (point ? [] : [joint]));
  return joints.map((point, joint) => {
    if (!point && !withTray) return null;
    const inTray = [(width * (missing.indexOf(joint) + 1)) / (missing.length + 1), height * (1 + TRAY / 2)];
    const [cx, cy] = point ?? inTray, small = point && /nose|eye|ear/.test(names[joint]);
    return add(parent, "circle", { cx, cy, r: unit * (small ? 0.9 : 1.5), fill: colour(joint) });
  });
}

function render() {
  element.classList.toggle("blank", !card);
  svg.replaceChildren();
  for (const button of find(".examples").children) button.ariaPressed = button.value === card?.key;
  if (!card) return;
  const [width, height] = card.size, showLabels = labels?.ariaPressed === "true";
  // A whole number is a pixel's centre.
  const box = { x: -0.5, y: -0.5, width, height };
  svg.setAttribute("viewBox", `-0.5 -0.5 ${width} ${height * (props.editable ? 1 + TRAY : 1)}`);
  add(svg, "image", { ...box, href: showLabels ? card.parsing : card.picture, preserveAspectRatio: "none" });
  if (showLabels) drawSkeleton(svg, card, height / 130, false);
  if (!props.editable) return;
  add(svg, "rect", { class: "tray", x: -2 * width, y: height - 0.5, width: 5 * width, height });
  if (card.joints.every(Boolean)) {
    const place = { x: width / 2, y: height * (1 + TRAY / 2), "font-size": height / 28 };
    add(svg, "text", place).textContent = "Drag a joint here to hide it";
  }
  drawSkeleton(svg, card, height / 80, true).forEach((circle, joint) => {
    Object.assign(circle.dataset, { joint });
    circle.tabIndex = 0;
    add(circle, "title", {}).textContent = names[joint];
  });
}

function show(chosen) {
  card = chosen && JSON.parse(JSON.stringify(chosen));
  say(card?.note ?? "");
  render();
}

function say(text, isError = false) {
  note.textContent = text;
  note.classList.toggle("error", isError);
}

const publish = () => (props.value = structuredClone(card));

// A joint carries those beyond it, as on a puppet, unless Shift is held.
const beyond = (joint) => bones.flatMap(([start, end]) => (start === joint ? [end, ...beyond(end)] : []));

function move(joints, joint, [x, y], alone) {
  const [width, height] = card.size, from = joints[joint];
  const inside = ([x, y]) => [Math.min(Math.max(x, 0), width - 1), Math.min(Math.max(y, 0), height - 1)];
  card.joints = joints.with(joint, y > height ? null : inside([x, y]));
  for (const other of from && y <= height && !alone ? beyond(joint) : []) {
    card.joints[other] &&= inside([joints[other][0] + x - from[0], joints[other][1] + y - from[1]]);
  }
  render();
}

async function read(file) {
  if (!file) return;
  if (file.size > props.most_bytes) {
    return say(`${file.name} is over the limit of ${props.most_bytes / 2 ** 20} MiB.`, true);
  }
  say("Looking for the person…");
  const { promise, resolve, reject } = Promise.withResolvers();
  Object.assign(new FileReader(), { onload: resolve, onerror: reject }).readAsDataURL(file);
  const found = await promise
    .then(({ target }) => server.look({ name: file.name, content: target.result.split(",")[1] ?? "" }))
    .catch(() => null);
  if (!found?.key) return say(found?.error ?? `${file.name} could not be sent to the studio.`, true);
  show(found);
  publish();
}

props.cards.forEach((example) => {
  const button = Object.assign(document.createElement("button"), { value: example.key, ariaLabel: example.key });
  const picture = add(button, "svg", { viewBox: `0 0 ${example.size.join(" ")}` });
  if (props.editable) drawSkeleton(picture, example, example.size[1] / 40, false);
  else add(picture, "image", { href: example.picture, width: "100%", height: "100%" });
  button.onclick = () => (show(example), publish());
  find(".examples").append(button);
});

find(".choose").onclick = find(".empty").onclick = () => input.click();
input.onchange = () => read(input.files[0]).finally(() => (input.value = ""));
element.ondragover = (event) => (event.preventDefault(), element.classList.add("over"));
element.ondragleave = () => element.classList.remove("over");
element.ondrop = (event) => {
  event.preventDefault();
  element.classList.remove("over");
  read(event.dataTransfer.files[0]);
};
labels?.addEventListener("click", () => ((labels.ariaPressed = labels.ariaPressed !== "true"), render()));

svg.onpointerdown = ({ target: { dataset }, pointerId }) => {
  if (!dataset.joint) return;
  dragged = [card.joints, Number(dataset.joint)];
  svg.setPointerCapture(pointerId);
};
svg.onpointermove = ({ clientX, clientY, shiftKey }) => {
  if (!dragged) return;
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
  move(...dragged, [x, y], shiftKey);
};
svg.onlostpointercapture = () => ((dragged = null), publish());
svg.onkeydown = (event) => {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const { joint } = event.target.dataset;
  if (!step || !joint) return;
  event.preventDefault();
  const from = card.joints[joint] ?? card.size.map((side) => side / 2);
  const to = from.map((value, axis) => value + (step[axis] * card.size[1]) / 50);
  move(card.joints, Number(joint), to, event.shiftKey);
  svg.querySelector(`[data-joint="${joint}"]`).focus();
  publish();
};

watch("value", () => show(props.value));
show(props.value);
