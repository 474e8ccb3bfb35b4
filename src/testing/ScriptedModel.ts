export const pending = undefined
