// Slack's two markup languages: its own mrkdwn, and the standard Markdown of `markdown` blocks.

import { h, weave } from "./dom.js";
import { emoji, link, token, unescape } from "./tokens.js";

const either = (...patterns) => new RegExp(patterns.map((p) => p.source).join("|"), "gmu");

const MRKDWN = either(
  /```\n?(?<pre>[^]+?)\n?```\n?/,
  /^(?:>|&gt;) ?(?<quote>.*)\n?/,
  /`(?<code>[^`\n]+)`/,
  /<(?<tag>[^<>]+)>/,
  /:(?<name>[a-z0-9_]+):/,
  /(?<![\p{L}\p{N}])\*(?<strong>[^*\n]+)\*(?![\p{L}\p{N}])/u,
  /(?<![\p{L}\p{N}])_(?<em>[^\n]+?)_(?![\p{L}\p{N}])/u,
  /(?<![\p{L}\p{N}])~(?<del>[^~\n]+)~(?![\p{L}\p{N}])/u,
  /(?<entity>&(?:amp|lt|gt);)/,
);

const MARKDOWN_INLINE = either(
  /\\(?<escaped>[!-\/:-@\[-`\{-~])/,
  /(?<ticks>`+)(?<code>.+?)\k<ticks>/,
  /!?\[(?<label>[^\]\n]*)\]\((?<url>[^\s\)]+)\)/,
  /<(?<tag>(?:[@#!]|https?:|mailto:)[^<>\n]+)>/,
  /(?<bare>https?:\/\/[^\s<>]*[^\s<>.,;:!?\)])/,
  /:(?<name>[a-z0-9_]+):/,
  /\*\*(?<strong>.+?)\*\*/,
  /(?<!\w)(?<mark>[*_])(?<em>\S(?:.*?\S)??)\k<mark>(?!\w)/,
  /~~(?<del>.+?)~~/,
  /(?<entity>&(?:amp|lt|gt);)/,
);

const MARKDOWN_BLOCKS = either(
  /^ *(?<fence>`{3,}|~{3,}).*\n(?<pre>[^]*?)(?:^ *\k<fence> *$|(?![^]))/,
  /^#{1,6} +(?<heading>.+)/,
  /^(?<rule>-{3,}|\*{3,})$/,
  /^(?<table>\|.+\n\|[ :\|\-]+(?:\n\|.+)*)/,
  /^(?<quote>>.*(?:\n>.*)*)/,
  /^(?<list> *(?:[\-*+]|\d+\.) .*(?:\n *(?:[\-*+]|\d+\.) .*|\n +\S.*)*)/,
  /^(?<paragraph>.+(?:\n(?! *(?:[\-*+] |\d+\. |[>\|#]|```|~~~)).+)*)/,
);

function span(found, inner) {
  if (found.pre) return h("pre", {}, unescape(found.pre));
  if (found.quote !== undefined) return h("blockquote", {}, inner(found.quote));
  if (found.code) return h("code", {}, found.ticks ? found.code : unescape(found.code));
  if (found.tag) return token(found.tag);
  if (found.name) return emoji(found.name);
  if (found.url || found.bare) return link(found.url ?? found.bare, found.label);
  const style = ["strong", "em", "del"].find((tag) => found[tag]);
  return style ? h(style, {}, inner(found[style])) : (found.escaped ?? unescape(found.entity));
}

export const mrkdwn = (text) => weave(text, MRKDWN, (found) => span(found, mrkdwn));

const inline = (text) => weave(text, MARKDOWN_INLINE, (found) => span(found, inline));

export const markdown = (text) => [...text.matchAll(MARKDOWN_BLOCKS)].map((m) => block(m.groups));

function block(found) {
  if (found.fence) return h("pre", {}, found.pre.trimEnd());
  if (found.heading) return h("h3", {}, inline(found.heading));
  if (found.rule) return h("hr");
  if (found.table) return table(found.table.split("\n"));
  if (found.quote) return h("blockquote", {}, markdown(found.quote.replace(/^> ?/gm, "")));
  if (found.list) return list(found.list);
  return h("p", {}, inline(found.paragraph));
}

function list(source) {
  const start = source.match(/^ *(\d+)\./)?.[1];
  const items = source.split(/^ *(?:[-*+]|\d+\.) /m).slice(1);
  return h(
    start ? "ol" : "ul",
    { start },
    items.map((item) => h("li", {}, inline(item.trim()))),
  );
}

function table([head, , ...body]) {
  const cells = (line) =>
    line
      .trim()
      .replace(/^\||\|$/g, "")
      .split(/(?<!\\)\|/);
  const row = (tag, line) =>
    h(
      "tr",
      {},
      cells(line).map((cell) => h(tag, {}, inline(cell.trim()))),
    );
  return h(
    "table",
    {},
    row("th", head),
    body.map((line) => row("td", line)),
  );
}
