// Cells of CSV files. Each is followed by `end`: a comma or a newline.
#ifndef AC_BASE_CSV_H
#define AC_BASE_CSV_H

#include <stdio.h>

// Quoted where needed. Text that a spreadsheet would run as a formula gets an apostrophe in front.
void ac_csv_text(FILE *file, const char *text, char end);
// Ten digits, with a decimal point in every locale; "nan" and "inf" as NumPy reads them.
void ac_csv_number(FILE *file, double value, char end);

#endif
