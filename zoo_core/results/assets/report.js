"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const SIZE = 560, ROW = 9, THICKEST_MM = 5;
const SCALE = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37], [255, 255, 224]];
const BARE = [235, 70, 60];

function figure(section, caption) {
  const parts = ["figure", "canvas", "figcaption"].map(name => document.createElement(name));
  const [frame, canvas, text] = parts;
  canvas.width = canvas.height = SIZE;
  text.textContent = caption;
  frame.append(canvas, text);
  document.getElementById(section).append(frame);
  return { canvas, text, context: canvas.getContext("2d") };
}

function picture(src) {
  return new Promise(resolve => Object.assign(new Image(), { onload: event => resolve(event.target), src }));
}

async function showStack(stack) {
  const { canvas, text, context } = figure("slices", stack.title);
  const slider = Object.assign(document.createElement("input"), { type: "range", max: stack.count - 1, value: stack.first });
  slider.setAttribute("aria-label", stack.title);
  canvas.after(slider);
  const [grey, marks] = await Promise.all([stack.grey, stack.marks].map(picture));
  const columns = grey.width, rows = grey.height / stack.count;
  const width = SIZE * Math.min(1, stack.aspect), height = width / stack.aspect;
  const left = (SIZE - width) / 2, top = (SIZE - height) / 2, across = width / columns, down = height / rows;
  const reader = new OffscreenCanvas(columns, rows).getContext("2d", { willReadFrequently: true });
  let outlines = true;

  function draw() {
    context.clearRect(0, 0, SIZE, SIZE);
    context.drawImage(grey, 0, slider.value * rows, columns, rows, left, top, width, height);
    text.textContent = `${stack.title}, ${+slider.value + 1} of ${stack.count}. Scroll; click for outlines.`;
    reader.drawImage(marks, 0, -slider.value * rows);
    const pixels = reader.getImageData(0, 0, columns, rows).data;
    const at = (x, y) => (x < 0 || y < 0 || x >= columns || y >= rows ? 0 : pixels[4 * (y * columns + x)]);
    for (const [name, label] of outlines ? Object.entries(data.labels) : []) {
      context.fillStyle = `rgb(${data.colours[name]})`;
      for (let y = 0; y <= rows; y++) {
        for (let x = 0; x <= columns; x++) {
          const inside = at(x, y) === label, u = left + x * across - 0.7, v = top + y * down - 0.7;
          if (inside !== (at(x - 1, y) === label)) context.fillRect(u, v, 1.4, down + 1.4);
          if (inside !== (at(x, y - 1) === label)) context.fillRect(u, v, across + 1.4, 1.4);
        }
      }
    }
  }
  slider.oninput = draw;
  canvas.onclick = () => { outlines = !outlines; draw(); };
  canvas.onwheel = event => { event.preventDefault(); slider.value = +slider.value + Math.sign(event.deltaY); draw(); };
  draw();
}

function unpacked(text, Type) {
  return new Type(Uint8Array.from(atob(text), letter => letter.charCodeAt(0)).buffer);
}

// Each layer has `faces`, and for each vertex `places` (x, y in pixels, then nearness) and `colours`.
function paint(context, layers) {
  const image = context.createImageData(SIZE, SIZE), nearest = new Float32Array(SIZE * SIZE).fill(-Infinity);
  for (const { faces, places: p, colours } of layers) {
    for (let f = 0; f < faces.length; f += 3) {
      const a = 3 * faces[f], b = 3 * faces[f + 1], c = 3 * faces[f + 2];
      const area = (p[b] - p[a]) * (p[c + 1] - p[a + 1]) - (p[c] - p[a]) * (p[b + 1] - p[a + 1]);
      const range = axis => [
        Math.max(0, Math.ceil(Math.min(p[a + axis], p[b + axis], p[c + axis]))),
        Math.min(SIZE - 1, Math.max(p[a + axis], p[b + axis], p[c + axis])),
      ];
      const [x0, x1] = range(0), [y0, y1] = range(1);
      for (let y = y0; y <= y1; y++) {
        for (let x = x0; x <= x1; x++) {
          const u = ((p[b] - x) * (p[c + 1] - y) - (p[c] - x) * (p[b + 1] - y)) / area;
          const v = ((p[c] - x) * (p[a + 1] - y) - (p[a] - x) * (p[c + 1] - y)) / area, w = 1 - u - v;
          const nearness = u * p[a + 2] + v * p[b + 2] + w * p[c + 2], pixel = y * SIZE + x;
          if (!(Math.min(u, v, w) > -1e-4 && nearness > nearest[pixel])) continue;
          nearest[pixel] = nearness;
          for (let k = 0; k < 3; k++) image.data[4 * pixel + k] = u * colours[a + k] + v * colours[b + k] + w * colours[c + k];
          image.data[4 * pixel + 3] = 255;
        }
      }
    }
  }
  context.putImageData(image, 0, 0);
}

// `each` is given a vertex's row, and returns its place and its colour.
function layer({ vertices, faces }, each) {
  const count = vertices.length / ROW, places = new Float32Array(3 * count), colours = new Float32Array(3 * count);
  for (let n = 0; n < count; n++) {
    const [place, colour] = each(vertices.subarray(n * ROW, (n + 1) * ROW));
    places.set(place, 3 * n);
    colours.set(colour, 3 * n);
  }
  return { faces, places, colours };
}

function bounds(surfaces, column) {
  let low = Infinity, high = -Infinity;
  for (const { vertices } of surfaces) {
    for (let n = column; n < vertices.length; n += ROW) [low, high] = [Math.min(low, vertices[n]), Math.max(high, vertices[n])];
  }
  return { middle: (low + high) / 2, span: high - low };
}

function thicknessColour(millimetres) {
  if (millimetres <= 0) return BARE;
  const position = Math.min(millimetres / THICKEST_MM, 0.999) * (SCALE.length - 1), below = Math.floor(position);
  return SCALE[below].map((value, k) => value + (SCALE[below + 1][k] - value) * (position - below));
}

function showMap(name, surface) {
  const { context } = figure("plates", `${name}: ${surface.caption}`);
  const [x, y] = [7, 8].map(column => bounds([surface], column)), zoom = Math.min((SIZE - 30) / x.span, (SIZE - 90) / y.span);
  const place = row => [SIZE / 2 + (row[7] - x.middle) * zoom, SIZE / 2 - 30 - (row[8] - y.middle) * zoom, row[6]];
  paint(context, [layer(surface, row => [place(row), thicknessColour(row[6])])]);
  const left = 130, perMm = 70;
  for (let u = 0; u < THICKEST_MM * perMm; u++) {
    context.fillStyle = `rgb(${thicknessColour((u + 1) / perMm)})`;
    context.fillRect(left + u, SIZE - 50, 1, 16);
  }
  context.fillStyle = `rgb(${BARE})`;
  context.fillRect(40, SIZE - 50, 50, 16);
  Object.assign(context, { fillStyle: "white", font: "22px sans-serif", textAlign: "center" });
  context.fillText("bare", 65, SIZE - 10);
  for (let mm = 0; mm <= THICKEST_MM; mm++) context.fillText(mm < THICKEST_MM ? mm : `${mm} mm`, left + mm * perMm, SIZE - 10);
}

function showInSpace(surfaces) {
  const { canvas, context } = figure("plates", "3D, first seen from the front. Drag to turn.");
  const box = [0, 1, 2].map(column => bounds(Object.values(surfaces), column));
  const zoom = 1.3 * SIZE / Math.hypot(...box.map(side => side.span));
  let turn = 0.6, tilt = 0.15;

  function draw() {
    const [sin, cos, up, level] = [Math.sin(turn), Math.cos(turn), Math.sin(tilt), Math.cos(tilt)];
    const seen = (x, y, z) => [-x * cos + y * sin, -z * level + (x * sin + y * cos) * up, z * up + (x * sin + y * cos) * level];
    const side = (name, share) => layer(surfaces[name], row => {
      const [x, y, z] = seen(...[0, 1, 2].map(k => row[k] + share * row[6] * row[3 + k] - box[k].middle));
      const light = 0.3 + 0.7 * Math.abs(seen(row[3], row[4], row[5])[2]);
      const colour = row[6] > 0 ? data.colours[name] : [200, 195, 180];
      return [[SIZE / 2 + x * zoom, SIZE / 2 + y * zoom, z], colour.map(value => value * light * (0.7 + 0.3 * share))];
    });
    paint(context, Object.keys(surfaces).flatMap(name => [side(name, 1), side(name, 0)]));
  }
  canvas.onpointermove = event => {
    if (!event.buttons) return;
    [turn, tilt] = [turn + event.movementX / 90, tilt + event.movementY / 90];
    draw();
  };
  draw();
}

const surfaces = Object.fromEntries(Object.entries(data.surfaces).map(([name, { vertices, faces, caption }]) => [
  name, { vertices: unpacked(vertices, Float32Array), faces: unpacked(faces, Uint32Array), caption },
]));
for (const [name, surface] of Object.entries(surfaces)) if (surface.caption) showMap(name, surface);
if (Object.keys(surfaces).length) showInSpace(surfaces);
Promise.all(data.stacks.map(showStack)).then(() => { document.body.dataset.drawn = "yes"; });
