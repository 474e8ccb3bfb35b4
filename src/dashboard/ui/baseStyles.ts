/** Colours, type and controls. Each colour is given for light and for dark. */
export const BASE_STYLES: string = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f6f7f9, #0e1116); --card: light-dark(#fff, #161a21); --sunken: light-dark(#f6f7f9, #1d222b);
  --line: light-dark(#e3e6eb, #292f3a); --edge: light-dark(#c3c9d4, #465062);
  --ink: light-dark(#171c26, #e8ebf0); --soft: light-dark(#586173, #a1aaba);
  --accent: light-dark(#4346d3, #a5abff); --solid: light-dark(#4b4fdd, #5558e3); --alarm: #c0271c;
  --shadow: 0 1px 2px light-dark(#171c260d, #0000);
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, monospace;
}
.neutral { --tone: var(--soft); --wash: light-dark(#eef0f4, #242a35) }
.info { --tone: var(--accent); --wash: light-dark(#eeefff, #222547) }
.good { --tone: light-dark(#116a3c, #6fd89f); --wash: light-dark(#e5f6ec, #132d21) }
.warn { --tone: light-dark(#854a00, #f3c169); --wash: light-dark(#fff3d9, #33280f) }
.danger { --tone: light-dark(#b0211a, #ff9d94); --wash: light-dark(#fdecea, #3a1a19) }

* { box-sizing: border-box; margin: 0 }
body {
  background: var(--page); color: var(--ink); -webkit-text-size-adjust: 100%;
  font: 0.9063rem/1.5 Inter, system-ui, -apple-system, "Segoe UI", sans-serif;
}
h1 { font-size: 1.6rem; line-height: 1.25; font-weight: 650; letter-spacing: -0.02em }
h2 { font-size: 1rem; font-weight: 620; letter-spacing: -0.01em }
h3, strong, label { font-size: inherit; font-weight: 590 }
a { color: var(--accent); text-underline-offset: 2px }
code { font: 0.8rem/1.5 var(--mono) }
bdi { overflow-wrap: anywhere }
time { white-space: nowrap }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px }
.aside { color: var(--soft); font-size: 0.82rem; font-weight: 400 }
.unseen, .skip:not(:focus) { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); white-space: nowrap }
.skip:focus { position: absolute; z-index: 3; margin: 8px; padding: 8px 12px; background: var(--card) }
.icon {
  width: 1.15em; height: 1.15em; flex: none; vertical-align: -0.2em;
  fill: none; stroke: currentColor; stroke-width: 1.9; stroke-linecap: round; stroke-linejoin: round;
}
.invisible { margin: 0 1px; padding: 0 3px; border: 1px dashed; border-radius: 4px; font: 0.7rem var(--mono); unicode-bidi: isolate; direction: ltr }

.button {
  display: inline-flex; align-items: center; justify-content: center; gap: 7px; min-height: 38px; padding: 0 14px;
  border: 1px solid var(--edge); border-radius: 8px; background: var(--card); color: var(--ink); box-shadow: var(--shadow);
  font: inherit; font-weight: 560; text-decoration: none; cursor: pointer;
}
.button:hover { background: var(--sunken) }
.button.small { min-height: 28px; padding: 0 9px; gap: 5px; border-radius: 6px; font-size: 0.8rem; flex: none }
.button.danger { color: var(--tone); border-color: currentColor }
.button.danger:hover { background: var(--wash) }
.button.primary, .button.primary:hover { background: var(--solid); border-color: transparent; color: #fff }
.button.primary.danger { background: var(--alarm) }
.button.primary:hover { filter: brightness(0.92) }
input, select, textarea {
  width: 100%; min-height: 38px; padding: 7px 10px; border: 1px solid var(--edge); border-radius: 8px;
  background: var(--card); color: inherit; font: inherit; text-overflow: ellipsis;
}
select {
  appearance: none; padding-right: 30px;
  background: var(--card) no-repeat right 8px center / 16px
    url("data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E%3Cpath d='M6 9l6 6 6-6' fill='none' stroke='%237c8698' stroke-width='2.4' stroke-linecap='round'/%3E%3C/svg%3E");
}
::placeholder { color: var(--soft) }
textarea { display: block; resize: vertical }
textarea.json { font: 0.82rem/1.5 var(--mono) }
input[type="checkbox"] { width: 18px; height: 18px; min-height: 0; margin-top: 2px; flex: none; accent-color: var(--solid) }
[aria-invalid="true"] { border: 2px solid var(--alarm); scroll-margin-block: 140px }
.help:empty, #ready:empty { position: absolute }
summary { cursor: pointer; color: var(--soft); padding: 2px 0 }
details[open] > summary { margin-bottom: 8px }
.field { display: grid; grid-template-columns: minmax(0, 1fr); gap: 4px; min-width: 0 }
.problem { color: var(--tone); font-size: 0.85rem }
.tick { display: flex; gap: 9px; font-weight: 400 }

.badge {
  display: inline-flex; align-items: center; gap: 5px; padding: 2px 9px 2px 7px; border-radius: 99px; white-space: nowrap;
  background: var(--wash); color: var(--tone); font-size: 0.79rem; font-weight: 590; letter-spacing: 0;
}
.callout { display: flex; gap: 10px; padding: 12px 14px; border-radius: 9px; background: var(--wash) }
.callout > .icon { margin-top: 0.18em; color: var(--tone) }
.callout > div { min-width: 0 }
.notice { outline: 0 }
.card { min-width: 0; padding: 18px 20px; border: 1px solid var(--line); border-radius: 12px; background: var(--card); box-shadow: var(--shadow) }
.card > h2 { display: flex; align-items: center; gap: 8px; margin-bottom: 12px }
.stack { display: grid; grid-template-columns: minmax(0, 1fr); gap: 14px; align-content: start }
.empty { display: grid; justify-items: center; gap: 2px; padding: 44px 20px; text-align: center; color: var(--soft) }
.empty > .icon { width: 36px; height: 36px; margin-bottom: 8px; stroke-width: 1.4 }
.empty strong { color: var(--ink); font-size: 1.05rem }
.copyable + .copyable { margin-top: 6px }
.copyable { display: flex; align-items: center; justify-content: space-between; gap: 10px }

@media (max-width: 760px) {
  input, select, textarea, textarea.json { font-size: 1rem }
  .button, input, select { min-height: 44px }
  .card { padding: 16px }
}
`
