// The review. It is a list of steps on top of the one that this audit was run with, so any step can be undone.
{
  const FORMAT = 1;
  const TAKEN = /^(image|frame|region|label|group|score|mask|split|sample_weight|errors|background|.*_(flag|box)|a\d+)$/i;
  const earlier = JSON.stringify(data.review);
  const hash = [...earlier].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) | 0, 0);
  const place = `sidelong review ${FORMAT} ${data.audit} ${hash}`;
  const dialog = document.getElementById("marking");
  const status = document.getElementById("review-state");
  const rulings = new Map();
  let steps = [];
  let kept = true;
  let marking = null;

  // Another tab may have the same report open, so the steps are read again before each change.
  const load = () => {
    try {
      if (kept) steps = JSON.parse(localStorage.getItem(place)) ?? [];
    } catch {
      kept = false;
    }
  };

  const change = (edit) => {
    load();
    const result = edit(steps);
    try {
      localStorage.setItem(place, JSON.stringify(steps));
    } catch {
      kept = false;
    }
    draw();
    return result;
  };

  const keyOf = (each) => JSON.stringify([each.image, each.frame, each.region]);

  const state = () => {
    const cues = new Map();
    const of = (cue) => cues.get(cue) ?? cues.set(cue, { name: "", nature: "", marks: new Map() }).get(cue);
    data.ids.forEach(of);
    for (const [cue, ruling] of Object.entries(data.review.cues)) Object.assign(of(cue), ruling);
    for (const [cue, image, frame, region, has] of data.review.marks) of(cue).marks.set(keyOf({ image, frame, region }), has);
    for (const { cue, key, has, ruling } of steps) {
      if (key) of(cue).marks.set(key, has);
      else Object.assign(of(cue), ruling);
    }
    return cues;
  };

  const tally = ({ marks }) => {
    const yes = [...marks.values()].filter(Boolean).length;
    return `${yes} marked with it, and ${marks.size - yes} without.`;
  };

  const rulingFor = (cue) => {
    const row = document.getElementById("ruling").content.firstElementChild.cloneNode(true);
    const name = data.names[data.ids.indexOf(cue)];
    row.querySelector("strong").textContent = name && name !== cue ? `${cue}: ${name}` : cue;
    row.querySelector("button").addEventListener("click", () => start(cue));
    row.querySelector("button").disabled = !document.querySelector(".store");
    row.addEventListener("input", ({ target }) =>
      change((list) => {
        const typing = target.name === "name" && list.at(-1)?.cue === cue && list.at(-1).ruling?.name !== undefined;
        list.splice(list.length - typing, 1, { cue, ruling: { [target.name]: target.value } });
      }),
    );
    document.getElementById("rulings").append(row);
    return row;
  };

  const draw = () => {
    const cues = state();
    for (const [cue, row] of rulings) if (!cues.has(cue) && rulings.delete(cue)) row.remove();
    for (const [cue, own] of cues) {
      const row = rulings.get(cue) ?? rulings.set(cue, rulingFor(cue)).get(cue);
      if (row.querySelector("input").value !== own.name) row.querySelector("input").value = own.name;
      row.querySelector("select").value = own.nature;
      row.querySelector("span").textContent = tally(own);
    }
    document.getElementById("undo").disabled = !steps.length;
    document.getElementById("save-review").disabled = rowsOf(cues).length === 0;
    status.textContent = kept ? "" : "This browser does not keep the work, so save it before you leave.";
    if (marking) show(cues.get(marking.cue) ?? { marks: new Map() });
  };

  const rowsOf = (cues) =>
    [...cues].flatMap(([cue, { name, nature, marks }]) => [
      ...(name.trim() || nature ? [["", "", "", cue, "", name, nature]] : []),
      ...[...marks].map(([key, has]) => [...JSON.parse(key), cue, has, "", ""]),
    ]);

  // The doubtful images come first. A new cue has no scores yet, so its images are shuffled.
  const start = (cue) => {
    const at = data.ids.indexOf(cue);
    const marks = state().get(cue)?.marks ?? new Map();
    const order = (row) =>
      at < 0 ? Math.imul(Number(row.dataset.row) + 1, 2654435761) : Math.abs(row.cells[at - data.ids.length + row.cells.length].textContent - data.thresholds[at]);
    const queue = listed
      .filter((row) => document.getElementById(`i${row.dataset.row}`))
      .sort((one, other) => order(one) - order(other))
      .map((row) => images.get(Number(row.dataset.row)));
    marking = { cue, at, queue, outlined: at >= 0, index: Math.max(0, queue.findIndex((each) => !marks.has(keyOf(each)))) };
    draw();
    dialog.showModal();
    dialog.focus();
  };

  // The label is left out, so that it does not sway the answer.
  const show = (own) => {
    const { cue, at, queue, index, outlined } = marking;
    const image = queue[index];
    const has = own.marks.get(keyOf(image));
    document.getElementById("question").textContent = `Does this image have ${own.name || data.names[at] || cue}?`;
    dialog.querySelector("div").replaceChildren(pictureOf(image.id, { outlined, cue }));
    dialog.dataset.image = image.image;
    const flag = at < 0 ? "" : ` The audit ${(image.flags >> at) & 1 ? "flags" : "does not flag"} it.`;
    const end = index === queue.length - 1 ? " This is the last one." : "";
    dialog.querySelector("[role=status]").textContent = `Image ${index + 1} of ${queue.length}.${flag}${end} ${tally(own)}`;
    dialog.querySelector("[data-key=y]").setAttribute("aria-pressed", has === 1);
    dialog.querySelector("[data-key=n]").setAttribute("aria-pressed", has === 0);
  };

  const move = (by) => {
    marking.index = Math.min(Math.max(marking.index + by, 0), marking.queue.length - 1);
    draw();
  };

  const mark = (has) => {
    change((list) => list.push({ cue: marking.cue, key: keyOf(marking.queue[marking.index]), has }));
    move(1);
  };

  const undo = () => {
    // While one cue's images are being marked, only its own steps are undone.
    const step = change((list) => {
      const at = list.findLastIndex((each) => !marking || (each.cue === marking.cue && each.key));
      return at < 0 ? undefined : list.splice(at, 1)[0];
    });
    const index = marking && step?.cue === marking.cue ? marking.queue.findIndex((each) => keyOf(each) === step.key) : -1;
    if (index >= 0) move(index - marking.index);
  };

  const KEYS = new Map([
    ["y", () => mark(1)],
    ["n", () => mark(0)],
    ["arrowleft", () => move(-1)],
    ["arrowright", () => move(1)],
    ["u", undo],
    ["escape", () => dialog.close()],
    ["o", () => ((marking.outlined = !marking.outlined), draw())],
  ]);
  dialog.addEventListener("keydown", (event) => {
    const held = event.ctrlKey || event.metaKey || event.altKey;
    const action = held ? event.key === "z" && undo : KEYS.get(event.key.toLowerCase());
    if (!action) return;
    event.preventDefault();
    if (!event.repeat || event.key.startsWith("Arrow")) action();
  });
  dialog.addEventListener("click", ({ target }) => target.dataset.key && KEYS.get(target.dataset.key.toLowerCase())());
  dialog.addEventListener("close", () => (marking = dialog.open ? marking : null));

  const teach = document.getElementById("teach");
  teach?.addEventListener("input", () => teach.cue.setCustomValidity(""));
  teach?.addEventListener("submit", (event) => {
    event.preventDefault();
    const name = teach.cue.value.trim().replace(/\s+/g, " ");
    if (!name || TAKEN.test(name)) {
      teach.cue.setCustomValidity("That name is in use. Choose another.");
      teach.reportValidity();
      return;
    }
    teach.reset();
    start([...state().keys()].find((cue) => cue.toLowerCase() === name.toLowerCase()) ?? name);
  });
  document.getElementById("undo").addEventListener("click", undo);
  document.getElementById("save-review").addEventListener("click", () => {
    load();
    const rows = rowsOf(state()).map((row) => [...row, data.audit, FORMAT]);
    saveTable("review.csv", [["image", "frame", "region", "cue", "has", "name", "nature", "audit", "format"], ...rows]);
  });
  addEventListener("storage", () => (load(), draw()));
  load();
  draw();
}
