/* doctor.h - `ringq doctor`. */
#ifndef RQ_TOOL_DOCTOR_H
#define RQ_TOOL_DOCTOR_H

#include <stdbool.h>

/* Print the report. Return: 0, or a negative errno whose cause is in rq_last_error(). */
int doctor(bool as_json);

#endif
