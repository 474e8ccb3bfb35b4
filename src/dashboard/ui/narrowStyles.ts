/** How the layout changes on a tablet, and then on a phone. */
export const NARROW_STYLES: string = `
@media (max-width: 960px) {
  .columns { grid-template: "facts" "decide" "more" / minmax(0, 1fr) }
  .halves { grid-template-columns: minmax(0, 1fr) }
  .filters.grid { grid-template-columns: repeat(3, minmax(0, 1fr)) }
  .filters.grid button { margin-top: 0 }
  .top .bar { gap: 0 16px }
  #decide { scroll-margin-top: 12px }
}
@media (max-width: 760px) {
  .top .bar, .banner > div, main { padding-inline: 14px }
  .top .bar { flex-wrap: wrap; gap: 2px 18px; padding-top: 10px }
  .brand { flex: 1 0 40% }
  .who { order: 1; max-width: 52% }
  .top form { order: 2; flex: 1 1 100%; margin-top: 8px }
  .top nav { order: 3; flex: 1 1 100%; justify-content: space-between }
  main.stack, .columns, .columns > .stack { gap: 14px }
  main.stack { padding-top: 20px }
  .filters { width: 100% }
  .filters .field { flex: 1 1 100px; min-width: 0 }
  .filters.grid { grid-template-columns: repeat(2, minmax(0, 1fr)) }
  .filters.grid button { grid-column: 1 / -1 }
  .filters [type="date"] { padding-inline: 6px 2px }
  .list > header, .list > p, .pager { padding-inline: 16px }
  .writes, .writes tbody { display: block }
  .writes thead { display: none }
  .writes tr { display: grid; grid-template: "key key age" "tool tenant tenant" "why why why" / fit-content(55%) minmax(0, 1fr) auto; gap: 3px 10px; padding: 12px 16px; border-top: 1px solid var(--line) }
  .writes tr > :is(th, td) { min-width: 0; padding: 0; border: 0 }
  .writes .key { grid-area: key }
  .writes .tool { grid-area: tool }
  .writes .tenant { grid-area: tenant }
  .writes td:is(.tool, .tenant) { color: var(--soft); font-size: 0.82rem }
  .writes [data-name]::before { content: attr(data-name) " " }
  .writes [data-name] bdi { color: var(--ink) }
  .writes .why { grid-area: why }
  .writes .figure { grid-area: age; color: var(--soft) }
  .dated .writes tr { grid-template: "key key key" "tool tenant tenant" "why why why" "age age age" / fit-content(55%) minmax(0, 1fr) auto }
  .dated .writes .figure { font-size: 0.82rem; text-align: left }
  .freezes > li { grid-template-columns: 28px minmax(0, 1fr) }
  .freezes > li > :nth-child(3) { grid-column: 2; justify-self: start }
  #spending :is(table, tbody) { display: block }
  #spending thead { display: none }
  #spending tr { display: grid; gap: 2px; padding: 12px 16px; border-top: 1px solid var(--line) }
  #spending tr > * { padding: 0; border: 0 }
  #spending .tenant { color: var(--soft); font-size: 0.82rem }
  .fields > div { grid-template-columns: 104px minmax(0, 1fr) }
  .fields > div:has(.framed, .fields, .items), #standing .fields > div { grid-template-columns: minmax(0, 1fr) }
  .subtitle > .clip { display: none }
  .timeline > li > .aside { grid-column: 2 }
  .tiles { gap: 8px }
  .tiles .card, #counts .card { display: grid; align-content: space-between; gap: 0; padding: 10px 12px }
  #counts .emblem { display: none }
  .tiles dt { flex-direction: column; align-items: start; gap: 6px }
  .tiles dd { margin-top: 2px; font-size: 1.3rem }
  .chart thead th:first-child { width: 124px }
  .halves table { font-size: 0.82rem }
  .halves tr > :first-child { padding-left: 16px }
  #tools thead th:first-child { width: 34% }
  #tools .figure { padding-inline: 0 8px }
  th.state { width: 60% }
}
`
