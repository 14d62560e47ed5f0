import { Notebook, NotebookPanel } from '@jupyterlab/notebook';

/** New cells below the active one, with the cursor at the end of the last. They are not run. */
export async function insertCells(
  { content: notebook }: NotebookPanel,
  sources: string[]
): Promise<void> {
  const index = notebook.activeCellIndex + 1;
  const cells = sources.map(source => ({ cell_type: 'code', source }));
  notebook.model?.sharedModel.insertCells(index, cells);
  await editCell(notebook, index + sources.length - 1);
}

/** Put the cursor at the end of a cell. */
export async function editCell(
  notebook: Notebook,
  index: number
): Promise<void> {
  notebook.activeCellIndex = index;
  const cell = notebook.widgets[index];
  await cell.ready;
  notebook.mode = 'edit';
  const { length } = cell.model.sharedModel.getSource();
  const end = cell.editor?.getPositionAt(length);
  if (end) {
    cell.editor?.setCursorPosition(end);
  }
}
