// The form on which the viewer plays the model, while the bot waits for a turn.

import { byId, h, sync } from "./dom.js";
import { act, state, toast } from "./store.js";

const BLANKS = { string: "", integer: 0, number: 0, boolean: false, array: [], object: {} };
const BUILT_IN = ["calculate", "check_back_later", "read_result", "withdraw_request"];

export function drawPuppet() {
  const cue = state.online && state.scene.cues[0];
  byId("puppet").hidden = !cue;
  // Left in place while there is no cue, so that what was typed survives a reload of the bot.
  if (cue) sync(byId("cue"), [[cue.id, () => forms(cue)]]);
}

function forms(cue) {
  const told = cue.told.join("\n").replaceAll(/<\/?(message|sayso)[^>]*>/g, "");
  const asked = cue.told.some((text) => text.startsWith("<message"));
  return h(
    "div",
    { class: "blocks" },
    h("pre", { tabindex: 0, role: "group", "aria-label": "The model was told" }, told),
    asked ? [callForm(cue, told), answerForm(cue)] : [answerForm(cue), callForm(cue, told)],
  );
}

function callForm(cue, told) {
  const tools = cue.tools.toSorted((a, b) => BUILT_IN.includes(a.name) - BUILT_IN.includes(b.name));
  const example = state.scene.setup.prompts.find((p) => p.tool && told.endsWith(p.text));
  const option = ({ name }) => h("option", { selected: name === example?.tool }, name);
  const select = h("select", { id: "cue-tool", onchange: fill }, tools.map(option));
  const box = h("textarea", { id: "cue-arguments", class: "code", spellcheck: "false" });
  const guide = h("details", { class: "hint" });

  function fill() {
    const tool = tools[select.selectedIndex];
    const values = tool.name === example?.tool ? example.arguments : blank(tool.input_schema);
    box.value = JSON.stringify(values, null, 2);
    guide.replaceChildren(
      h("summary", {}, "What the model knows of it"),
      h("p", {}, tool.description),
      h("pre", {}, JSON.stringify(tool.input_schema.properties ?? {}, null, 2)),
    );
  }

  function onsubmit(event) {
    event.preventDefault();
    try {
      act("model/call", { cue: cue.id, tool: select.value, arguments: JSON.parse(box.value) });
    } catch (error) {
      toast(`The arguments are not JSON. ${error.message}`);
      box.focus();
    }
  }

  fill();
  return h(
    "form",
    { class: "input", onsubmit },
    h("label", { for: select.id }, "Call a tool"),
    select,
    guide,
    h("label", { for: box.id }, "Arguments"),
    box,
    h("button", { class: "button primary" }, "Propose the call"),
  );
}

function answerForm(cue) {
  const box = h("input", { id: "cue-answer", placeholder: "Done.", autocomplete: "off" });
  function onsubmit(event) {
    event.preventDefault();
    act("model/answer", { cue: cue.id, text: box.value.trim() || box.placeholder });
  }
  return h(
    "form",
    { class: "input", onsubmit },
    h("label", { for: box.id }, "Answer, and end the run"),
    box,
    h("button", { class: "button" }, "Answer"),
  );
}

// The required arguments, each with an empty value of its type.
function blank(root) {
  function value(schema = {}) {
    if (schema.$ref) return value(root.$defs?.[schema.$ref.split("/").at(-1)]);
    if (schema.anyOf) return value(schema.anyOf[0]);
    return schema.default ?? schema.enum?.[0] ?? BLANKS[schema.type] ?? null;
  }
  return Object.fromEntries((root.required ?? []).map((n) => [n, value(root.properties?.[n])]));
}
