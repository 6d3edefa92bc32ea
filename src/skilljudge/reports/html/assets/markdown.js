// An agent's Markdown, laid out without losing a character: marks such as ** are hidden, not removed. So the text of
// the result is the source, and a quote or a selection is a span of both. Nothing becomes a link, an image or HTML.

const FENCE = /^\s*(`{3,}|~{3,})([^`]*)$/;
const HEADING = /^ {0,3}#{1,6} +/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTED = /^ {0,3}> ?/;
const ITEM = /^([ \t]*)(?:([-*+] +)|\d{1,9}[.)] +)/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[\s|:-]+$/;
const INLINE = new RegExp(
  [
    /\\(?<escaped>[\\`*|#[\]])/,
    /(?<!`)(?<ticks>`{1,3})(?!`).{1,1000}?(?<!`)\k<ticks>(?!`)/,
    /(?<![\w*~])(?<pair>\*{1,3}|_|~~)(?![\s*_~]).{1,1000}?(?<![\s*_~])\k<pair>(?![\w*~])/,
    /\[(?<label>[^[\]]{1,300})\]\([^()\s]{1,1000}\)/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);
const INLINE_TAGS = { "*": "em", _: "em", "**": "strong", "***": "strong", "~~": "s" };
const LONGEST_STYLED = 5000; // characters of a line

/** `write(parent, start, end)` appends that span of the text. */
function markdown(parent, text, write) {
  const add = (holder, selector) => holder.appendChild(make(selector, {}));
  const hide = (holder, start, end) => start < end && write(add(holder, "span.syntax"), start, end);

  function inline(holder, start, end) {
    let position = start;
    for (const found of end - start > LONGEST_STYLED ? [] : text.slice(start, end).matchAll(INLINE)) {
      const { escaped, ticks, pair, label } = found.groups;
      const [from, to] = [start + found.index, start + found.index + found[0].length];
      const edge = (ticks ?? pair ?? " ").length;
      write(holder, position, from);
      hide(holder, from, from + edge);
      if (escaped) write(holder, from + 1, to);
      else if (label) {
        const close = from + 1 + label.length;
        inline(add(holder, "u"), from + 1, close);
        hide(holder, close, close + 1);
        write(add(holder, "small.target"), close + 1, to);
      } else {
        (ticks ? write : inline)(add(holder, ticks ? "code" : INLINE_TAGS[pair]), from + edge, to - edge);
        hide(holder, to - edge, to);
      }
      position = to;
    }
    write(holder, position, end);
  }

  const lines = [];
  let offset = 0;
  for (const line of text.split("\n")) {
    lines.push({ line, start: offset, end: offset + line.length, next: Math.min(offset + line.length + 1, text.length) });
    offset += line.length + 1;
  }

  // Each of these takes the number of a block's first line, and gives that of the line after its last.
  function fenced(first, [, marks, info]) {
    const closes = ({ line }) => line.trim().length >= marks.length && [...line.trim()].every((one) => one === marks[0]);
    let last = first + 1;
    while (last < lines.length && !closes(lines[last])) last++;
    const code = add(parent, "pre");
    const start = /^\s*[\w+#-]{0,20}\s*$/.test(info) ? lines[first].next : lines[first].start;
    const end = lines[last]?.start ?? text.length;
    hide(code, lines[first].start, start);
    write(code, start, end);
    hide(code, end, lines[last]?.next);
    return last + 1;
  }

  function table(first) {
    const body = add(add(add(parent, "div.scroll"), "table"), "tbody");
    let number = first;
    for (; lines[number]?.line.includes("|"); number++) {
      const { line, start, next } = lines[number];
      if (number === first + 1) {
        hide(body, start, next);
        continue;
      }
      const row = add(body, "tr");
      let position = start;
      const inner = line.replace(/^\s*\|/, (edge) => "|".repeat(edge.length)).trimEnd();
      for (const cell of inner.matchAll(/(?:\\\||[^|])+/g)) {
        hide(row, position, start + cell.index);
        position = start + cell.index + cell[0].length;
        inline(add(row, number === first ? "th" : "td"), start + cell.index, position);
      }
      hide(row, position, next);
    }
    return number;
  }

  let open = null; // the paragraph, quotation or list that the next line may go on with
  function oneLine(number) {
    const { line, start, end, next } = lines[number];
    const goOn = (tag) => (open = open?.localName === tag ? open : add(parent, tag));
    const filled = (holder, marks) => {
      hide(holder, start, start + marks);
      inline(holder, start + marks, end);
      write(holder, end, next);
    };
    const [heading, quoted, item] = [HEADING, QUOTED, ITEM].map((pattern) => pattern.exec(line));
    if (!line.trim() || RULE.test(line)) {
      hide(line.trim() ? add(parent, "div.break") : parent, start, next);
      open = null;
    } else if (heading) {
      filled(add(parent, "h4"), heading[0].length);
      open = null;
    } else if (quoted) filled(goOn("blockquote"), quoted[0].length);
    else if (item) {
      const depth = Math.min(3, Math.ceil(item[1].length / 3));
      filled(add(goOn("ul"), `li.depth-${depth}${item[2] ? "" : ".numbered"}`), item[2] ? item[0].length : item[1].length);
    } else if (open?.localName === "ul" && /^\s/.test(line)) filled(open.lastChild, line.length - line.trimStart().length);
    else filled(goOn("p"), 0);
    return number + 1;
  }

  for (let number = 0; number < lines.length; ) {
    const fence = FENCE.exec(lines[number].line);
    const isTable = lines[number].line.includes("|") && TABLE_RULE.test(lines[number + 1]?.line ?? "");
    if (fence || isTable) open = null;
    number = fence ? fenced(number, fence) : isTable ? table(number) : oneLine(number);
  }
}
