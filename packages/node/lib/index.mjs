export { advisor, advisorError, taped, thinking, toolUse, withTape } from "./index.cjs";
